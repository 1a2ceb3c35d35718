"""The steps of docs/stock-proof.md, the proof of the stock bound.

A step is checked on whole runs of any gradients, or on one step with two-point noise. Each scale that a
certificate would assume is given the least value that is valid there. The martingale inequalities are
standard, and only the variances that they use are checked.
"""

from adambounds.audit.claim import Claim, Kind, Part, claim, on
from adambounds.audit.claims import stock_assembly
from adambounds.audit.domain import Domain
from adambounds.audit.domains.runs import clock
from adambounds.audit.language import by_name, define
from adambounds.audit.scope import BRANCH, COORDINATE, STEP, along
from adambounds.audit.variables import between, gradients, magnitude, momentum, one_of, signed, whole, zero_or
from adambounds.theory import stock

_PASSIVE = by_name(stock.definitions("passive", "expectation", True))
_SMALL = by_name(stock.definitions("small-eps", "expectation"))
_LENGTH = 16

_ADAM = {"kappa": magnitude(1e-5, 0.9), "memory": momentum(0.999), "eps": magnitude(1e-8, 1e3)}
_LEVEL = {"beta": "1 - kappa", "beta1": "memory*beta^(3/2)", "c": magnitude(1e-4, 1e3)}


def _domain(about: str, theory: dict, names: str, sizes: dict[int, int], **fixed: object) -> Domain:
    """Adam's hyperparameters, with some of the statement's own definitions."""
    return Domain(about, _ADAM, {name: theory[name] for name in names.split()}, fixed, sizes, 0.3)


def _clock(about: str, theory: dict, names: str, d: int = 1) -> Domain:
    sizes = {STEP: _LENGTH, COORDINATE: d}
    return _domain(about, theory, names, sizes, t=clock(_LENGTH), T=_LENGTH, d=d).where(**_LEVEL)


_NUMBERS = Domain("any numbers in the stated ranges", {}, {}, effort=0.3)

_SCHEDULES = _clock("a named schedule", _PASSIVE, "ramp peak T0 T1 T2 rise fall climb").where(
    warmup=whole(1, 40),
    is_cosine=one_of(0, 1),
    is_listed="0",
    a="min(t/warmup, 1)*(1 + is_cosine*(cos(pi*(t - 1)/T) - 1)/2)/peak",
    ceiling="1 + is_cosine*(cos(pi*(t - 1)/T) - 1)/2",
)

_SPLIT = define(
    y="sqrt(v) + eps*sqrt(1 - beta^t)",
    x="g/y",
    r="1 - sqrt(beta)*y_prev/y",
    w="1/(y + c)",
    u="c*w/y",
    u_prev="c/(y_prev*(y_prev + c))",
    vartheta="y*w",
    chi="2*r - r^2",
    z_hat="c/(sqrt(beta)*y_prev + c)",
)
_SCALES = "gamma q b_q A_q k P ell"

_RUNS = _clock("any gradients, d = 2", _PASSIVE, _SCALES, d=2).where(
    **_SPLIT,
    g=gradients(_LENGTH, 2),
    m="discounted(gamma*g, beta1)",
    v="discounted(kappa*g^2, beta)",
    y_prev="previous(y, eps*sqrt(kappa))",
    draw=signed(1e-2, 1e2, (_LENGTH, 1)),
    phi="1/(1 + draw^2)",
    up="running(max(0, phi - previous(phi, 1)))",
    climb="running(max(0, phi - previous(phi)))",
    energy="running(phi*total(ell + 2*log(y/y_prev))/kappa)",
)

_BIAS = _domain("the bias corrections at any step", _PASSIVE, "gamma q ell first top dip missed", {}).where(
    **_LEVEL,
    t=whole(1, 1e6),
    knee=magnitude(1e-3, 1),
    B_t="sqrt(1 - beta^t)/(1 - beta1^t)",
    B_next="sqrt(1 - beta^(t + 1))/(1 - beta1^(t + 1))",
)

_ONE_STEP = _domain(
    "one step and one lag, two-point noise",
    _PASSIVE,
    f"{_SCALES} N0 zeta",
    {BRANCH: 2},
    spike=along(BRANCH, [1, 0]),
).where(
    **_SPLIT,
    **{**_LEVEL, "c": "s*(1 + spare)"},
    spare=magnitude(1e-3, 1e4),
    N3=magnitude(1e-6, 1e4),
    t=whole(2, 1e5),
    lag=whole(0, 1e3),
    eta=magnitude(1e-3, 0.99),
    odds=magnitude(1e-8, 0.99),
    jump=magnitude(1e-3, 1e4),
    h=signed(1e-4, 1e3),
    v_prev=zero_or(1e-10, 1e6),
    tilt=between(-1, 1),
    m_prev="tilt*sqrt(gamma*v_prev/(2*A_q*kappa))",
    weight="spike*odds + (1 - spike)*(1 - odds)",
    xi="spike*jump - (1 - spike)*jump*odds/(1 - odds)",
    sigma="sqrt(mean(xi^2))",
    s="sigma*sqrt(kappa)",
    g="h + xi",
    m="beta1*m_prev + gamma*g",
    v="beta*v_prev + kappa*g^2",
    y_prev="sqrt(v_prev) + eps*sqrt(1 - beta^(t - 1))",
    floor_i="eps*sqrt(1 - beta^(t + lag)) + c",
    w_i="1/(sqrt(beta^lag*v + (1 - beta^lag)*h^2) + floor_i)",
    w_bar="1/(sqrt(beta^(lag + 1)*v_prev + (1 - beta^(lag + 1))*h^2) + floor_i)",
    Z="sqrt(beta^(lag + 1)*v_prev)",
    share="1 - 3*eta*c*w_bar/(1 + 2*c*w_bar)",
)

_PRICES = _domain("any step, and any prices", _PASSIVE, "gamma q N0 N2 N3 N", {}).where(
    **_LEVEL,
    s="c/(1 + spare)",
    N1="gamma*c/2 + 9*N2/8 + extra",
    extra=zero_or(1e-5, 1e2),
    spare=magnitude(1e-3, 1e3),
    eta=magnitude(1e-3, 0.99),
    K=magnitude(1e-5, 1e2),
    r=between(1e-3, 0.999),
    vartheta=between(0, 1),
    chi="2*r - r^2",
    z_hat="(1 - vartheta)/(1 - vartheta*r)",
    J="-2*log(1 - r)",
    price="N0*chi + N2*vartheta*(9*chi/8 + 2*r^2) + N3*z_hat*r^2",
)

_POTENTIAL = _NUMBERS.where(  # Phi(V) = 2 sqrt(V) - 2 nu log(1 + sqrt(V)/nu)
    nu=magnitude(1e-2, 1e2),
    V=zero_or(1e-2, 1e2),
    more=magnitude(1e-2, 1e2),
    gain="2*(sqrt(V + more) - sqrt(V)) - 2*nu*log((nu + sqrt(V + more))/(nu + sqrt(V)))",
)

_PAIRS = _clock("every pair of steps up to t", _SMALL, "b b2 q gamma ell").where(
    beta1="(0.001 + 0.998*memory)*beta",
    row="(1 - beta1)/(1 - beta1^t)",  # pi at lag 0
    pi_bar="beta1^(t - 1)*row",  # at lag t - 1
    kappa_t="kappa/(1 - beta^t)",
)

_SURROGATE = _clock("any gradients, d = 2", _SMALL, "q gamma ell", d=2).where(
    beta1="memory*beta",
    g=gradients(_LENGTH, 2),
    m="discounted((1 - beta1)*g, beta1)/(1 - beta1^t)",
    v="discounted(kappa*g^2, beta)",
    lam="1/(sqrt(v/(1 - beta^t)) + eps)",
    Z="2*d*log(1 + sqrt(running(total(g^2))/d)/eps)",
)

_PAIR = _NUMBERS.where(
    "one pair, whose later samples are at a distance rho from h",
    **dict.fromkeys(("z", "c", "rho", "rho_b"), zero_or(1e-3, 1e3)),
    **dict.fromkeys(("eps", "K", "x"), magnitude(1e-3, 1e3)),
    h=signed(1e-3, 1e3),
    N=magnitude(1e-5, 1),
    eta=between(0, 0.99),
    angle=between(0, 3.14),
    y_tilde="sqrt(z^2 + N*h^2 + c^2)",
    mu="1/(y_tilde + eps)",
    lam="1/(sqrt(z^2 + (sqrt(N)*h + rho*cos(angle))^2 + (rho*sin(angle))^2) + eps)",
    e_j="h^2/(y_tilde + (c + eps)/(1 - eta) - c)",
    zeta="min((mu*h*rho)^2/(4*K), mu*abs(h)*x*rho)",
    zeta_b="min((mu*h*rho_b)^2/(4*K), mu*abs(h)*x*rho_b)",
)


def _step(label: str, kind: Kind, summary: str, *parts: Part) -> Claim:
    return claim(f"stock.{label}", f"stock bound, {label}", kind, summary, *parts)


# fmt: off
CLAIMS = [
    _step("schedules", "pathwise", "the numbers of a named schedule bound its sums",
          on(_SCHEDULES, "a <= ceiling", "T0 <= final(running(a))", "running(ceiling) <= T1",
             "running(ceiling^2) <= T2", "running(max(0, a - previous(a, 1))) <= rise",
             "running(max(0, previous(a) - a)) <= fall", "running(max(0, a - previous(a))) <= climb"),
          on(_clock("a constant rate", _SMALL, "peak T0 T1 T2 rise fall climb"),
             "T0 <= T <= min(T1, T2)", "1 <= min(peak, climb, 1 + rise, 1 + fall)")),
    _step("P.1", "pathwise", "the energy of one step, and the length of a step",
          on(_RUNS, "kappa*x^2 <= chi", "norm(m/y) <= P"), on(_PRICES, "chi + max(2*r^2, 4*r^3) <= J")),
    _step("P.2", "pathwise", "the weights, and weighted sums",
          on(_BIAS, "B_t <= max(1, sqrt(kappa)/gamma)", "1 - min(1, B_t/knee) <= dip"),
          on(_clock("the first steps", _PASSIVE, "ell missed").where(knee=magnitude(1e-2, 1)),
             "running(max(0, 1 - sqrt(1 - beta^t)/knee)) <= missed"),
          on(_RUNS, "running(phi*previous(total((m/y)^2))) <= running(phi*total((m/y)^2)) + up*P^2",
             "kappa*energy <= d*(ell*running(phi)"
             " + 2*climb*log((highest(sqrt(total(v)/d)) + eps)/(eps*sqrt(kappa))))")),
    _step("P.3", "pathwise", "the rate stops falling early",
          on(_BIAS, "1/max(B_t, knee) <= top", "t*above(B_t, B_next*(1 + 1e-9)) <= 1.39/(1 - q)")),
    _step("P.4", "conditional", "the passive part",
          on(_ONE_STEP,
             "h*m*u == (m^2 - beta1^2*m_prev^2)*u/(2*gamma) - gamma*c*vartheta*x^2/2 + gamma*h*g*u"
             " - beta1*xi*m_prev*u",
             "u <= u_prev/beta",
             "abs(mean(beta1*xi*m_prev*u))"
             " <= zeta*(1 + y_prev/(y_prev + c))*(m_prev/y_prev)^2 + N3*mean(z_hat*r^2)/kappa")),
    _step("P.5", "pathwise", "the credit for later descent",
          on(_ONE_STEP, "w_i <= w/beta^(lag/2)", "(1/w_i - 1/w_bar)^2 <= kappa*beta^lag*xi^2",
             "beta1/sqrt(beta)/(1 - beta1/sqrt(beta)) <= b_q")),
    _step("P.6", "conditional", "the new sample",
          on(_ONE_STEP,
             "share*h^2*w_bar <= mean(h*g*w_i) + sigma^2*mean(vartheta*(9*chi/8 + 2*r^2))/(12*eta*c)"),
          on(_PRICES, "(1 + 2*z_hat)*vartheta*chi <= 9*chi/8 + 2*r^2"),
          on(_ONE_STEP.where(lag="0"), "share*h^2*w_bar <= mean(h*x) + N0*mean(x^2)/gamma")),
    _step("P.7", "conditional", "the old momentum",
          on(_ONE_STEP, "abs(mean(w_i) - w_bar) <= s^2*w_bar^2/(Z + s)",
             "w_bar/(Z + s)^2 <= u_prev*(s + 4*eps)/(4*s^2*c*beta^(3*(lag + 1)/2))")),
    _step("P.8", "pathwise", "the stored energy pays for curvature, and what is left of the descent",
          on(_RUNS, "running(phi*total((m/y)^2)) <= running(phi*total(m^2*u))/c"
             " + gamma*running(phi*total((1 - vartheta)*(chi - beta1*chi^2)))/((1 - q)*kappa) + b_q*up*P^2"),
          on(_PRICES,
             "price + gamma*c*vartheta*chi/2 + K*gamma*(1 - vartheta)*(chi - beta1*chi^2)/(1 - q) <= N*J"),
          on(_ONE_STEP.where(part=between(0, 0.999), eta2="part*(1 - eta)", kept=_PASSIVE["kept"]),
             "1/(sqrt(beta*v_prev + (lag + 1)*kappa*h^2) + eps + c/kept)"
             " <= w_bar*(share - eta2*(c*w_bar)^2)")),
    _step("P.9", "pathwise", "the sizes of the martingale's increments",
          on(_ONE_STEP, "beta1*abs(m_prev)*u <= q*abs(m_prev)/y_prev",
             "abs(g*w_i - h*w_bar) <= 2*abs(xi)*w_bar",
             "beta1/gamma*abs(m_prev*(w_i - w_bar)) <= q*abs(xi)*w_bar/sqrt(2*A_q*gamma)",
             "(1 - eta)*c*w_bar^2 <= 1/(1/w_bar - c + c/(1 - eta))"),
          on(_PRICES, "price <= 0.4*(2*N0 + 4*N2 + N3)*sqrt(J)"),
          on(_RUNS, "running(phi*previous(total((m/y)^2))) <= (gamma*energy + up*P^2)/(1 - q)")),
    _step("P.10", "conditional", "the envelope from fourth moments",
          on(_ONE_STEP.where(X=signed(1e-4, 1e6), tau2="sqrt(mean(xi^4))", Q0="tau2*sqrt(kappa)"),
             "mean((g^2 - mean(g^2))^2) <= 8*h^2*sigma^2 + 2*tau2^2",
             "mean(sqrt((beta*X + kappa*(g^2 - mean(g^2)))^2 + Q0^2))"
             " <= beta*sqrt(X^2 + Q0^2) + kappa*(2*Q0 + 4*sigma^2*sqrt(kappa)/tau2*h^2)")),
    _step("P.11", "pathwise", "from the descent to the mean norm",
          on(_POTENTIAL, "gain <= min(2*sqrt(more), more/(sqrt(V) + nu))"),
          on(_NUMBERS.where(kappa=magnitude(1e-6, 0.9), gamma=magnitude(1e-3, 1), mu=magnitude(1, 1e2),
                            X=magnitude(1e-4, 1e5), j=between(1e-3, 0.9999),
                            k="sqrt(kappa/gamma)", lam="(1 - j)/k"),
             "X <= (k + lam*mu + max(j^2/(4*lam) + 3*k*mu*lam^2/j, sqrt(mu*kappa)/2 + 2*lam*sqrt(mu/gamma)))"
             "*X^2/(1 + k*X) + lam*(1 - mu*X*min(X, 2/sqrt(mu*kappa)))")),
    _step("P.12", "pathwise", "the mean square",
          on(_RUNS, "running(abs(m/y)) <= gamma*sqrt(t*running(x^2))/(1 - q)"),
          on(_NUMBERS.where(**dict.fromkeys(("G", "z", "X", "c", "k"), magnitude(1e-3, 1e3)),
                            part=between(0, 1), sigma=zero_or(1e-3, 1e3), h="part*G",
                            W="sqrt(G^2 + sigma^2 + X)"),
             "h^2 <= (sqrt(G^2 + sigma^2 + z) + k*G + c)*h^2/(sqrt(W^2 + k^2*h^2) + c) + X^2/(8*z)")),
    _step("S.1", "pathwise", "the weights of the pairs",
          on(_PAIRS, "row*running((t - 1)*beta1^(t - 1)) <= b", "running(beta1^t*(t + b)) <= b2^2",
             "running(pi_bar) <= 1 + log(1 + b)", "running(t*pi_bar) <= 1 + 2*b",
             "row^2*running(beta1^(2*t - 2)) <= (1 - beta1 + 2*beta1/t)/(1 + beta1)",
             "kappa_t <= kappa + 1/t"),
          on(_SURROGATE, "total((lam*m)^2) <= d*(1 - beta1)/kappa")),
    _step("S.2", "pathwise", "the surrogate's descent",
          on(_PAIR, "(mu*h)^2*(1 - eta)*(c + eps) <= e_j", "e_j <= mu*h^2*(1 - eta*(c + eps)*mu)")),
    _step("S.3", "pathwise", "the surrogate is close to the true stepsize",
          on(_PAIR, "abs(lam - mu) <= lam*mu*sqrt(c^2 + rho^2)")),
    _step("S.5", "pathwise", "the bias, and the energy, at a small eps",
          on(_PAIR, "mu*abs(h)*x*sqrt(c^2 + rho^2 + rho_b^2) <= K*x^2 + (mu*h*c)^2/(4*K) + zeta + zeta_b"),
          on(_SURROGATE, "running(total(kappa*g^2/(v + kappa*eps^2))) <= d*ell*t + Z",
             "running(total((lam*m)^2)) <= gamma*(d*ell*t + Z)/kappa")),
    _step("S.6", "pathwise", "the true stepsize, at a large eps",
          on(_PAIR.where(c="0"), "lam <= mu*(1 + rho/eps)")),
    _step("S.8", "pathwise", "removing the preconditioner",
          on(_POTENTIAL, "gain <= 2*more/(sqrt(V + more) + nu)"),
          on(_PAIRS, "running(sqrt(kappa_t) - sqrt(kappa)) <= 2/sqrt(kappa)")),
    *stock_assembly.CLAIMS,
]
# fmt: on
