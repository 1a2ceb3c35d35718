"""From a PyTorch script to constants and a verdict."""

import copy
import gc
import random

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import scale

from adambounds.errors import InputError
from adambounds.experiments.fitting import fit
from adambounds.experiments.from_torch import from_torch
from adambounds.optimisers.check import check, check_optimiser
from adambounds.problems.models.model import least_squares, softmax

torch = pytest.importorskip("torch")
nn, data = torch.nn, torch.utils.data

X = torch.tensor(np.random.default_rng(0).standard_normal((48, 4)))
REALS = 3 * X[:, :1] * X[:, 1:2]
CLASSES = (X[:, 0] > 0).long() + (X[:, 1] > 0)
BITS = (REALS > 0).double()


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    gc.freeze()  # each check looks through all other objects for schedulers
    yield
    gc.unfreeze()


def linear(outputs=3, bias=True):
    return nn.Linear(4, outputs, bias, dtype=torch.float64)


def failing(coverage):
    return {verdict.hypothesis: verdict.reason for verdict in coverage.verdicts if verdict.status == "fails"}


@pytest.mark.parametrize(
    ("loss", "outputs", "targets"),
    [
        (nn.CrossEntropyLoss(), 3, CLASSES),
        (nn.CrossEntropyLoss(reduction="sum"), 5, CLASSES),
        (nn.functional.cross_entropy, 3, CLASSES),
        (nn.BCEWithLogitsLoss(), 1, BITS),
        (nn.SoftMarginLoss(), 1, 2 * BITS - 1),
        (nn.MSELoss(), 1, REALS),
        (nn.MSELoss(reduction="sum"), 1, REALS),
        (nn.HuberLoss(delta=0.7), 1, REALS),
        (nn.SmoothL1Loss(beta=0.3), 1, REALS),
    ],
)
def test_a_linear_module_becomes_the_model_that_autograd_sees(loss, outputs, targets):
    for module in (linear(outputs), nn.Sequential(nn.Flatten(), linear(outputs, bias=False))):
        model = from_torch(module, loss, (X, targets), batch=8, weight_decay=0.1)
        theta = nn.utils.parameters_to_vector(module.parameters())
        values = [
            loss(module(X[rows]), targets[rows]) + 0.05 * theta @ theta
            for rows in np.arange(48).reshape(6, 8)
        ]
        gradient = torch.autograd.grad(values[0], list(module.parameters()))
        assert model.setting().source == "proved" and list(model.setting().start) == theta.tolist()
        assert model.value(model.start) == pytest.approx(sum(values).item() / 6, rel=1e-12)
        expected = nn.utils.parameters_to_vector(gradient).numpy()
        assert model.gradient(model.start, np.arange(8)) == pytest.approx(expected, rel=1e-9)


class Doubled(nn.Linear):
    def forward(self, inputs):
        return 2 * super().forward(inputs)


class Jittered(data.TensorDataset):
    def __getitem__(self, row):
        inputs, target = super().__getitem__(row)
        return inputs + random.random() + np.random.rand(), target


def changed(part, change):
    change(part)
    return part


def twice(module, inputs, outputs):
    return 2 * outputs


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"module": Doubled(4, 3, dtype=torch.float64)}, "not nn.Linear"),
        ({"module": nn.utils.parametrizations.weight_norm(linear())}, "not nn.Linear"),
        ({"module": changed(linear(), lambda m: m.register_forward_hook(twice))}, "Linear has a hook"),
        ({"module": changed(linear(), lambda m: setattr(m, "forward", torch.tanh))}, "replaced"),
        ({"module": changed(linear(), lambda m: m.bias.requires_grad_(False))}, "frozen"),
        ({"loss": changed(nn.CrossEntropyLoss(), lambda m: m.register_forward_hook(twice))}, "has a hook"),
        ({"loss": nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2, 3]).double())}, "weights"),
        ({"loss": nn.CrossEntropyLoss(label_smoothing=0.1)}, "smooths"),
        ({"loss": nn.CrossEntropyLoss(ignore_index=0, reduction="sum")}, "ignores"),
        ({"loss": lambda outputs, targets: nn.functional.cross_entropy(outputs, targets)}, "none of"),
        ({"dataset": (X, nn.functional.one_hot(CLASSES).double())}, "probabilities"),
        ({"dataset": Jittered(X, CLASSES)}, "transform"),
        ({"loss": nn.MSELoss(), "dataset": (X, X[:, :3])}, "more than one output"),
        ({"module": linear(1), "loss": nn.BCEWithLogitsLoss(), "dataset": (X, 0.9 * BITS)}, "two labels"),
    ],
)
def test_nothing_else_is_called_proved(change, reason, monkeypatch):
    monkeypatch.setattr("adambounds.experiments.networks.fit_network", lambda *_, reason, **__: reason)
    script = {"module": linear(), "loss": nn.CrossEntropyLoss(), "dataset": (X, CLASSES)} | change
    assert reason in from_torch(**script, batch=8)


def test_what_from_torch_refuses():
    module = linear()
    for change, message in [
        ({"module": len}, "module"),
        ({"module": nn.LazyLinear(3)}, "initialised"),
        ({"module": changed(linear(), lambda m: m.weight.register_hook(torch.sign))}, "hook"),
        (
            {
                "module": nn.Sequential(
                    changed(linear(), lambda m: m.weight.register_hook(torch.sign)), nn.Tanh()
                )
            },
            "hook",
        ),
        ({"module": nn.Linear(5, 3)}, "fails on a batch"),
        ({"module": nn.Sequential(linear(), nn.Dropout()).eval()}, "it is not in training mode"),
        ({"module": nn.Sequential(linear(), nn.Dropout().eval())}, "1 is not in training mode"),
        ({"loss": nn.CrossEntropyLoss}, "loss"),
        ({"loss": nn.CrossEntropyLoss(reduction="none")}, "reduction"),
        ({"loss": lambda outputs, _: outputs.mean() - 100}, "negative"),
        (
            {"loss": lambda outputs, _: outputs.square().mean() + module.weight.square().sum()},
            "weight_decay=",
        ),
        ({"module": linear(1), "loss": nn.MSELoss(), "dataset": (X, REALS[:, 0])}, "shape"),
        ({"dataset": data.DataLoader([1])}, "its .dataset"),
        ({"dataset": (X, CLASSES[1:])}, "a target for each"),
        ({"dataset": "wine.csv"}, "dataset"),
        ({"batch": 0}, "batch"),
    ]:
        script = {"module": module, "loss": nn.CrossEntropyLoss(), "dataset": (X, CLASSES), "batch": 8}
        with pytest.raises(InputError, match=message):
            from_torch(**script | change)


def test_fitted_constants_are_near_the_true_ones():
    """A squared error has one Hessian everywhere, and is noisiest at this start, far from its optimum."""
    module = changed(linear(1, bias=False), lambda m: m.weight.data.fill_(50))
    found = from_torch(
        module, lambda z, y: (z - y).square().mean(), (X, REALS), batch=8, probe_steps=1
    ).setting()
    rows = (2 * (module(X) - REALS) * X).detach()
    noise = rows[torch.randint(48, (20_000, 8))].mean(axis=1) - rows.mean(axis=0)
    true = {
        "L0": torch.linalg.eigvalsh(2 * X.T @ X / 48)[-1] / 2,
        "C": noise.var(axis=0).sum(),
        "C_coord": noise.var(axis=0).max(),
        "C4": (noise**4).mean(axis=0).sum(),
        "gap": (module(X) - REALS).square().mean().detach(),
        "grad_norm": rows.mean(axis=0).norm(),
    }
    for name, value in true.items():
        assert 0.85 < float(found.values[name]) / value < (2.5 if name == "C4" else 1.5), name


def test_a_fit_is_an_estimate_and_leaves_the_script_untouched():
    module = nn.Sequential(linear(), nn.BatchNorm1d(3), nn.Dropout(0.1), nn.Tanh(), nn.Linear(3, 3)).double()

    def snapshot():
        tensors = [torch.get_rng_state(), *module.state_dict().values()]
        return [t.tolist() for t in tensors], random.getstate(), np.random.get_state()[1].tolist()

    before = snapshot()
    with torch.no_grad():
        fitted = from_torch(module, nn.CrossEntropyLoss(), Jittered(X, CLASSES), batch=8, probe_steps=1)
    assert snapshot() == before and all(tensor.grad is None for tensor in module.parameters())
    found = check_optimiser(torch.optim.SGD(module.parameters(), lr=1e-4), fitted, steps=10**6)
    assert "an estimate, not a guarantee" in found.result.label
    assert found.status == "covered, if the fitted constants hold" and found.status.capitalize() in str(found)


@pytest.mark.parametrize(("load", "status"), [(load_wine, "covered"), (load_digits, "covered but vacuous")])
def test_an_ordinary_script_gets_a_verdict(load, status):
    inputs, labels = load(return_X_y=True)
    dataset = data.TensorDataset(torch.tensor(scale(inputs), dtype=torch.float32), torch.tensor(labels))
    module = nn.Linear(inputs.shape[1], labels.max() + 1)
    model = from_torch(module, nn.CrossEntropyLoss(), dataset, batch=32)
    found = check_optimiser(torch.optim.Adam(module.parameters()), model, steps=10**6)
    assert found.status == status and "proved constants" in found.result.label


def test_the_loader_must_draw_the_models_batches():
    module, dataset = linear(), data.TensorDataset(X, CLASSES)
    model = from_torch(module, nn.CrossEntropyLoss(), dataset, batch=8)

    def objections(size=8, problem=model, rows=dataset, **options):
        loader = data.DataLoader(rows, size, **options)
        return failing(
            check_optimiser(torch.optim.SGD(module.parameters()), problem, steps=1000, loader=loader)
        )

    def sampler(count=48, rows=dataset):
        return data.RandomSampler(rows, replacement=True, num_samples=count)

    assert not objections(sampler=sampler()) and not objections(sampler=sampler(50), drop_last=True)
    assert not objections(48, model.changed(batch=48), shuffle=True)
    sparse = softmax(X.to_sparse(), CLASSES, batch=8, intercept=True, start=model.start)
    reordered = data.TensorDataset(X.flip(0).float(), CLASSES.flip(0))
    assert not any(objections(sampler=sampler(), rows=reordered, problem=each) for each in (model, sparse))
    for options, words in [
        ({"shuffle": True}, "RandomSampler(dataset, replacement=True, num_samples=8 * steps)"),
        ({}, "Sample with replacement"),
        ({"sampler": data.WeightedRandomSampler(range(48), 48)}, "uniformly"),
        ({"sampler": iter(range(48))}, "uniformly"),
        ({"sampler": sampler(50)}, "drop_last"),
        ({"sampler": sampler(rows=range(10))}, "from 10 rows"),
        ({"sampler": sampler(), "collate_fn": list}, "collate_fn"),
        ({"sampler": sampler(), "size": 4}, "constants are for 8"),
        ({"sampler": sampler(), "problem": model.changed(replace=False)}, "replace=True"),
        ({"sampler": sampler(), "rows": data.TensorDataset(2 * X, CLASSES)}, "not the model's X"),
        ({"sampler": sampler(), "rows": data.TensorDataset(X.sort(0)[0], CLASSES)}, "not the model's X"),
        ({"sampler": sampler(), "rows": data.TensorDataset(X, CLASSES.roll(1))}, "not the model's y"),
        ({"sampler": sampler(), "rows": data.TensorDataset(X, CLASSES + 1)}, "not the model's y"),
        ({"sampler": sampler(), "rows": data.TensorDataset(2 * X, CLASSES), "problem": sparse}, "model's X"),
        ({"sampler": sampler(8), "size": 32, "drop_last": True}, "draws 32"),
        ({"size": None}, "cannot be inspected"),
    ]:
        assert words in " ".join(objections(**options).values())


def verdict(module, problem, loader=None, **settings):
    optimiser = torch.optim.SGD(module.parameters(), **settings)
    return check_optimiser(optimiser, problem, steps=1000, loader=loader)


def test_a_loader_cannot_be_held_against_a_setting_that_has_lost_its_model():
    module, dataset = linear(), data.TensorDataset(X, CLASSES)
    setting = from_torch(module, nn.CrossEntropyLoss(), dataset, batch=8).setting()
    loader = data.DataLoader(dataset, 1, sampler=data.RandomSampler(dataset, replacement=True))
    assert verdict(module, setting, loader).status == "undecided"
    assert verdict(module, setting.replace(source="asserted"), loader).covered


def test_a_dataset_that_runs_the_users_code_is_not_taken_for_the_models():
    model = from_torch(module := linear(), nn.CrossEntropyLoss(), (X, CLASSES), batch=8)
    loader = data.DataLoader(Jittered(X, CLASSES), 8, sampler=data.RandomSampler(X, replacement=True))
    assert verdict(module, model, loader).status == "undecided"


def test_the_weight_decay_that_from_torch_was_given_must_be_the_optimisers():
    model = from_torch(module := linear(), nn.CrossEntropyLoss(), (X, CLASSES), batch=8, weight_decay=0.1)
    assert verdict(module, model, weight_decay=0.1).covered
    assert list(failing(verdict(module, model))) == ["the ridge is counted once"]
    assert list(failing(verdict(module, model.changed(l2=1)))) == ["the ridge is counted once"]


def test_suggested_settings_have_the_weight_decay_that_the_constants_need():
    model = from_torch(module := linear(), nn.CrossEntropyLoss(), (X, CLASSES), batch=8, weight_decay=0.1)
    for kind, decay in [(torch.optim.AdamW, 0.1), (torch.optim.Adam, 0.5), (torch.optim.SGD, 0)]:
        found = check_optimiser(kind(module.parameters(), weight_decay=decay), model, steps=1000)
        assert [float(each["weight_decay"]) for each in found.as_dict()["settings"].values()] == [
            decay,
            0.1,
            0.1,
        ]
        assert "change only the settings" in str(found) and "without the ridge" in found.assumed[0]
    assert list(failing(verdict(module, fit(model, T=10, runs=1, calibration=1)))) == [
        "the ridge is counted once"
    ]


def test_the_optimiser_must_train_the_module_that_was_read():
    model = from_torch(module := linear(), nn.CrossEntropyLoss(), (X, CLASSES), batch=8)
    assert list(failing(verdict(copy.deepcopy(module), model))) == ["the script that was read"]


def test_a_fit_is_tied_to_its_dataset():
    module = nn.Sequential(linear(), nn.Tanh())
    fitted = from_torch(module, nn.CrossEntropyLoss(), (X, CLASSES), batch=8, probe_steps=1)
    for scale_by, status in [(1, "covered"), (100, "undecided")]:
        dataset = data.TensorDataset(scale_by * X, CLASSES)
        loader = data.DataLoader(dataset, 8, sampler=data.RandomSampler(dataset, replacement=True))
        assert verdict(module, fitted, loader).status.startswith(status)


def test_a_summed_loss_is_tied_to_its_batch():
    model = from_torch(linear(), nn.CrossEntropyLoss(reduction="sum"), (X, CLASSES), batch=8)
    with pytest.raises(InputError, match="give it to from_torch"):
        model.changed(batch=64)


@pytest.mark.parametrize(
    "change",
    [
        lambda module, loss: module[0].register_forward_hook(twice),
        lambda module, loss: module.append(nn.Tanh()),
        lambda module, loss: setattr(module, "forward", torch.tanh),
        lambda module, loss: setattr(loss, "reduction", "sum"),
        lambda module, loss: setattr(loss, "weight", torch.ones(3)),
    ],
)
def test_a_script_that_changes_after_from_torch_is_not_covered(change):
    module, loss = nn.Sequential(linear()), nn.CrossEntropyLoss()
    model = from_torch(module, loss, (X, CLASSES), batch=8)
    assert verdict(module.eval(), model).covered
    change(module, loss)
    assert list(failing(verdict(module, model))) == ["the script that was read"]


@pytest.mark.parametrize("layers", [[], [nn.Tanh()]])
def test_data_that_change_after_from_torch_are_not_covered(layers):
    module, inputs = nn.Sequential(linear(), *layers), X.clone()
    problem = from_torch(module, nn.CrossEntropyLoss(), (inputs, CLASSES), batch=8, probe_steps=1)
    assert verdict(module, problem).covered
    inputs.numpy()[5, 1] = 100
    for found in (verdict(module, problem), check(problem, optimiser="sgd", steps=1000)):
        assert list(failing(found)) == ["the script that was read"]


def test_a_dataset_of_the_users_own_must_not_change_either():
    class Noisy(data.TensorDataset):
        size, generator = 1, None

        def __getitem__(self, row):
            return self.size * X[row] + torch.randn(4, generator=self.generator), CLASSES[row]

    module, dataset = linear(), Noisy(X)
    fitted = from_torch(module, nn.CrossEntropyLoss(), dataset, batch=8, probe_steps=1)
    assert verdict(module, fitted).covered
    dataset.size = 100
    assert list(failing(verdict(module, fitted))) == ["the script that was read"]
    dataset.generator = torch.Generator()  # its rows then never come twice
    assert verdict(module, from_torch(module, nn.CrossEntropyLoss(), dataset, batch=8, probe_steps=1)).covered


def test_class_weights_are_part_of_the_script_and_running_statistics_are_not():
    module = nn.Sequential(linear(), nn.BatchNorm1d(3)).double()
    loss = nn.CrossEntropyLoss(torch.ones(3).double())
    fitted = from_torch(module, loss, (X, CLASSES), batch=8, probe_steps=1)
    module(X)
    assert verdict(module, fitted).covered
    loss.weight[0] = 100
    assert list(failing(verdict(module, fitted))) == ["the script that was read"]


class KeepsStatistics(nn.BatchNorm1d):
    def train(self, mode=True):
        return super().train(False)


@pytest.mark.parametrize(
    "change",
    [
        lambda module: module.eval(),
        lambda module: module[1].running_var.mul_(1e-4),
        lambda module: setattr(module[2], "activation", torch.exp),
    ],
)
def test_a_network_is_tied_to_its_mode_its_frozen_statistics_and_its_functions(change):
    module = nn.Sequential(linear(), KeepsStatistics(3), nn.Dropout(0.1)).double().train()
    module[2].activation = torch.tanh
    fitted = from_torch(module, nn.CrossEntropyLoss(), (X, CLASSES), batch=8, probe_steps=1)
    found = verdict(module, fitted)
    assert found.covered and "each step is taken in training mode" in found.assumed
    change(module)
    assert list(failing(verdict(module, fitted))) == ["the script that was read"]


def test_an_offset_does_not_hide_other_targets():
    module, y = linear(1), 1e6 + REALS / 100
    start = nn.utils.parameters_to_vector(module.parameters())
    model = least_squares(X, y, batch=8, intercept=True, start=start)
    for targets, expected in [(y, []), (y + X[:, :1], ["the problem's batches"])]:
        loader = data.DataLoader(data.TensorDataset(X, targets), 8, sampler=data.RandomSampler(X, True))
        assert list(failing(verdict(module, model, loader))) == expected
