import pickle

import pytest
from mpmath import mp

import adambounds as ab
from adambounds.setting import PRESETS

BASE = {"L0": 1, "Lp": 1, "p": 0, "C": 1, "gap": 1, "d": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p": 2}, "p = 2: must be at least 0 and below 2"),
        ({"Lp": 0}, "Lp = 0: must be above 0; for an L-smooth function give L alone"),
        ({"L": 1}, "L = 1: stands for"),
        ({"start": [1, 2]}, "start = 2 coordinates: must be one number, or d = 1"),
        ({"start": float("nan")}, "start = nan: must be finite"),
        ({"start": [[1.0]]}, "start = .*must be a finite number"),
        ({"L0": 0}, "L0 = 0: must be above 0"),
        ({"T": 9}, "T = 9: must be a whole number, at least 10"),
        ({"T": "10.5"}, "T = 10.5"),
        ({"d": "1e-1"}, "d = 1e-1"),
        ({"delta": 1}, "delta = 1"),
        ({"beta1": 1}, "beta1 = 1"),
        ({"v_init": 0}, "v_init = 0"),
        ({"gap": None}, "required but not given: gap"),
        ({"vinit": 1}, "did you mean v_init"),
        ({"source": "trusted"}, "unknown source"),
        ({"grad_norm": 3}, r"grad_norm = 3: .* 2 \(L0 .* = 8, or the constants contradict"),
        ({"grad_norm": 2, "B": "0.5"}, "A gap.* = 3, .* use B = 1.5 and rho2 = 2"),
    ],
)
def test_bad_parameters_are_named(change, message):
    with pytest.raises(ab.InputError, match=message):
        ab.Setting(**BASE | change)


def test_equality_at_the_start_is_no_contradiction():
    assert ab.Setting(**BASE | {"L0": "0.1", "Lp": "0.2", "gap": "0.15", "grad_norm": "0.3", "C": 0}).C == 0


@pytest.mark.parametrize("p", ["0", "0.3", "1", "1.5", "1.999999"])
@pytest.mark.parametrize("gap", ["1e-400", "1e-3", "1", "1e7"])
def test_the_default_gradient_norm_is_the_largest_that_the_gap_allows(p, gap):
    setting = ab.Setting(**BASE | {"p": p, "gap": gap})
    with mp.workdps(80):
        g, p, gap = mp.mpf(str(setting.grad_norm)), mp.mpf(p), mp.mpf(gap)

        def best_descent(g):
            L = 1 + g**p
            return g * g / (2 * L) if p == 0 or g <= L else g - L / 2

        assert (
            best_descent(g * (1 - mp.mpf("4e-15") / (2 - p))) < gap <= best_descent(g * (1 + mp.mpf(1e-30)))
        )
    assert setting.replace(grad_norm=setting.grad_norm).grad_norm == setting.grad_norm


def test_a_bound_above_every_possible_start_is_vacuous():
    setting = ab.Setting(L0=500, Lp=500, p=0, C=1, gap="1e3", d=1, T="1e3")
    assert 1414.2 < setting.grad_norm < 1414.3
    stored = setting.replace(grad_norm="1e6")  # what the first release assumed, and so what a file may hold
    assert (stored.grad_norm, stored.steepest_start) == (10**6, setting.grad_norm)
    result = ab.bound(stored, theorem="sharp")
    assert 2e6 < result.bound < 1e12
    assert result.vacuous


@pytest.mark.parametrize(("noise", "limit"), [({"B": 0}, 1), ({"B": "3/4"}, 2), ({"rho2": 1, "C": 6}, 3)])
def test_the_second_moment_limits_the_start_too(noise, limit):
    assert limit <= ab.Setting(**BASE | {"gap": 100} | noise).steepest_start < limit * (1 + 1e-12)


def test_the_textbook_constant_replaces_the_three():
    setting = ab.Setting.preset("generalized", L=3)
    assert (setting.L0, setting.Lp, setting.p) == (1.5, 1.5, 0)
    assert ab.Setting(L=1, C=1, gap=1, d=1, T="1e6") == ab.Setting.preset("smooth")


@pytest.mark.parametrize("start", [0.1, [0.1, -1e-300, 1 / 3]])
def test_the_start_is_stored_and_goes_with_its_gap(start, tmp_path):
    setting = ab.Setting(**BASE | {"d": 3}, start=start, C_coord="1/3", source="proved")
    (tmp_path / "s.toml").write_text(setting.to_toml())
    assert ab.load_setting(tmp_path / "s.toml") == setting
    assert setting.replace(T=100).start == (tuple(start) if isinstance(start, list) else (start,))
    assert setting.replace(gap=2).start is None
    assert setting.replace(start=0).source == setting.replace(C_coord=0).source == "asserted"


def test_replace_follows_the_gap_and_drops_the_word_proved():
    setting = ab.Setting(**BASE, source="proved")
    assert setting.replace(gap=0).grad_norm == 0
    assert (setting.replace(T=100, v_init=2).source, setting.replace(L0=2).source) == ("proved", "asserted")
    assert ab.Setting(**BASE, source="fitted").replace(L0=2).source == "fitted"


def test_a_variance_bound_is_offered_its_conversion():
    assert "use B = 1 and" in " ".join(str(ab.bound(ab.Setting(**BASE, B=0, T=10), theorem="paper")).split())


@pytest.mark.parametrize("name", PRESETS)
def test_settings_survive_toml_and_pickle(name, tmp_path):
    setting = ab.Setting.preset(name, eps="2/3", T="1e92254222", source="fitted")
    (tmp_path / "s.toml").write_text(setting.to_toml())
    assert ab.load_setting(tmp_path / "s.toml") == pickle.loads(pickle.dumps(setting)) == setting


def test_a_format_1_file_opens_with_its_numerals_exact(tmp_path):
    text = (
        '# a title\n\nformat = 1\nL0 = 1_000.5\nLp = "2/3"\np = 1e-400\nC = 1\nB = 1.00000000000000000001\n'
    )
    (tmp_path / "s.toml").write_bytes((text + "gap = 1\nd = 3\n").replace("\n", "\r\n").encode("utf-8-sig"))
    setting = ab.load_setting(tmp_path / "s.toml", T=10)
    assert [str(x) for x in (setting.L0, setting.Lp, setting.p, setting.B, setting.T)] == [
        *("1000.5", "2/3", "1e-400", "1.00000000000000000001", "10")
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"l0 = 1", "did you mean L0"),
        (b"p = 2/3", "not TOML.*line 1"),
        (b"p = nan", "p = nan"),
        (b"p = true", "p = True"),
        (b"[problem]\np = 1", r"top level, not under \[problem\]"),
        (b"format = 2", "reads format 1"),
        (b"p = " + b"[" * 5000, "nested"),
        (b"d = " + b"1" * 5000, "digits"),
        ("p = 1".encode("utf-16"), "UTF-8"),
        (b"lr = 1e-3", "lr = 1e-3: is not part of a setting"),
        (b"beta2 = 0.99", "beta2 = 0.99: is not part of a setting"),
        (b"#" * 30_000_001, "at most 30,000,000"),
    ],
    ids=lambda value: str(value[:12]),
)
def test_bad_files_name_the_cause(content, message, tmp_path):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(ab.InputError, match=message):
        ab.load_setting(tmp_path / "s.toml")


def test_a_setting_that_could_not_be_read_back_is_not_written(monkeypatch):
    monkeypatch.setattr("adambounds.setting.MAX_FILE", 1000)
    setting = ab.Setting.preset("smooth", d=100, start=[k / 7 for k in range(100)])
    with pytest.raises(ab.InputError, match="start = 100 coordinates: does not fit"):
        setting.to_toml()
    assert "start" not in setting.replace(start=None).to_toml()


def test_a_contradiction_among_subnormal_numbers_is_refused():
    with pytest.raises(ab.InputError, match="contradict"):
        ab.Setting(L=1, gap=1, d=1, C=0, rho2=4, grad_norm="1.3e-81", B="4e161")
