"""The stock bound's answers: which claim is asked for, its least bound, and why there may be none."""

from dataclasses import dataclass, replace

from flint import arb

from adambounds.algorithms.adam import Adam
from adambounds.caching import cached_property
from adambounds.document import Block
from adambounds.setting import Setting
from adambounds.theorems.checker import Certified
from adambounds.theorems.claims import MEAN_SQUARE, SQUARED_MEAN, Claim
from adambounds.theorems.request import Request
from adambounds.theorems.result import Result
from adambounds.theorems.search import in_range
from adambounds.theorems.stock import explanation
from adambounds.theorems.stock.family import IDENTITY, WEIGHTED_MEAN
from adambounds.theorems.stock.search import Question, certify
from adambounds.theorems.stock.statement import METHODS
from adambounds.theorems.theorem import Theorem
from adambounds.theorems.wording import bound_text

_DEFAULTS = Adam()
_ROUTES = {statement.route: statement for statement in METHODS}
_FOR_MEAN_SQUARE = ("C4", "G_coord", "G_sample", "G_slope")


@dataclass(frozen=True, repr=False, eq=False)
class StockResult(Certified):
    @cached_property
    def mean_square(self) -> Result | None:
        """The bound on the expected mean squared norm of the same runs, if the constants give one."""
        if not self.algorithm or self.claim != Claim(SQUARED_MEAN, "expectation"):
            return None
        setting, options = IDENTITY.family.question(self.algorithm, self.setting)
        request = Request("expectation", True, MEAN_SQUARE.name, digits=self.request.digits, **options)
        result = solve(setting, request)
        return result if result.guaranteed else None

    def remarks(self) -> list[str]:
        if not isinstance(adam := self.algorithm, Adam):
            return []
        remarks = []
        if self.claim.statistic == SQUARED_MEAN:
            remarks.append(f"This bounds {SQUARED_MEAN.words}, which is weaker than the mean square.")
        elif self.claim.statistic == WEIGHTED_MEAN:
            remarks.append(
                f"This bounds {WEIGHTED_MEAN.words}, and neither the plain mean nor the mean square."
            )
        if adam.eps > 10 * self.setting.steepest_start and adam.eps**2 > 100 * self.setting.C:
            remarks.append(
                f"eps = {adam.eps} is far above the gradients, so this is really SGD"
                f"{' with momentum' if adam.beta1 else ''}, at the rate lr/eps."
            )
        return remarks

    def advice(self) -> list[str]:
        if self.mean_square:
            return [f"The expected mean squared norm is at most {bound_text(self.mean_square)}."]
        return []

    def factors(self) -> dict[str, arb]:
        return explanation.factors(self.certificate) if self.certificate else {}

    def explanation(self) -> list[Block]:
        return explanation.explanation(self.certificate) if self.certificate else []


def _has_bounded_variance(x: Setting) -> bool:
    return not (x.A and x.rho1) and (not x.B or x.rho2 < 2 or (x.rho2 == 2 and x.B <= 1))


def _claim(setting: Setting, request: Request) -> Claim:
    """What was asked for; otherwise the mean norm, in expectation where that applies."""
    route = _ROUTES.get(request.route or "")
    statistic = WEIGHTED_MEAN if request.schedule else SQUARED_MEAN
    if request.statistic == MEAN_SQUARE.name or (request.route == "mean-square" and not request.statistic):
        statistic = MEAN_SQUARE
    elif request.statistic == SQUARED_MEAN.name:
        statistic = SQUARED_MEAN
    if request.criterion_given:
        return Claim(statistic, request.criterion)
    in_mean = statistic == MEAN_SQUARE or (not setting.p and _has_bounded_variance(setting))
    if route and route.claim.criterion == "probability":
        in_mean = False
    return Claim(statistic, "expectation" if in_mean else "probability")


def _obstacle(question: Question, claim: Claim) -> str:
    """Why no certificate can exist, as far as that can be told without a search."""
    setting, choices, tune = question
    adam = IDENTITY.family.member(setting, choices)
    for verdict in IDENTITY.family.hypotheses(adam, setting.values["T"]):
        if verdict.status != "holds" and not ("beta2" in tune and "beta2" in verdict.hypothesis):
            return f"it needs {verdict.hypothesis}: {verdict.reason}"
    if adam.schedule and claim.statistic != WEIGHTED_MEAN:
        return f"with a schedule it bounds only {WEIGHTED_MEAN.words}"
    if claim.criterion == "expectation" and (setting.p or not _has_bounded_variance(setting)):
        return "in expectation it needs p = 0 and a variance that grows with neither f nor its gradient"
    if claim.statistic == MEAN_SQUARE and not setting.values.keys() >= set(_FOR_MEAN_SQUARE):
        return f"for the mean square it needs {', '.join(_FOR_MEAN_SQUARE)}"
    if not in_range(setting, choices["lr"]):
        return "a parameter is beyond 1e1000000 or below its inverse, where the search cannot work"
    return ""


def solve(setting: Setting, request: Request, neighbour: Result | None = None) -> StockResult:
    """The least certified bound at the user's hyperparameters, which are PyTorch's unless given or tuned."""
    given = {name: value for name, value in request.options.items() if name in THEOREM.options}
    choices = {"lr": _DEFAULTS.lr, "beta2": _DEFAULTS.beta2, "bias_correction": True, **given}
    question, claim = Question(setting, choices, request.tune), _claim(setting, request)

    def declined(reason: str) -> StockResult:
        return StockResult(IDENTITY, claim, setting, replace(request, criterion=claim.criterion), {}, reason)

    if obstacle := _obstacle(question, claim):
        return declined(obstacle)
    methods = {METHODS[_ROUTES[request.route]]} if request.route else set(METHODS.values())
    if setting.p or not choices["bias_correction"]:
        methods -= {"passive", "passive-square"}
    if not setting.values.keys() >= set(_FOR_MEAN_SQUARE):
        methods -= {"passive-square"}
    statements = [each for each, method in METHODS.items() if each.claim == claim and method in methods]
    if not statements:
        return declined(f"no route that was asked for bounds {claim}, for this algorithm and these constants")
    if check := certify(statements, question, request.digits):
        return StockResult.of(check, request)
    if "lr" not in request.tune and (best := certify(statements, question._replace(tune=("lr",)), 2)):
        return declined(f"no certificate was found at this lr; lr = {best.certificate.lr} has one")
    return declined("the search found no certificate; a larger eps, or a beta2 nearer 1, may give one")


THEOREM = Theorem(
    identity=IDENTITY,
    claims=tuple(dict.fromkeys(statement.claim for statement in METHODS)),
    solve=solve,
    choose=_claim,
    options=("lr", "beta2", "schedule", "bias_correction"),
    tunable=("lr", "beta2", "eps"),
    statements=tuple(METHODS),
)
