"""How the statement of the stock bound is put together from the steps in docs/stock-proof.md.

Each line says what a step gives for one name of ``theory.stock``, and is typed from the proof.
"""

from collections.abc import Sequence

from adambounds.audit.assembly import statement
from adambounds.audit.claim import Claim, claim, on
from adambounds.audit.domain import Domain
from adambounds.audit.variables import between, magnitude, momentum, one_of, whole, zero_or
from adambounds.theory import stock

_SCHEDULE = ("peak", "T0", "T1", "T2", "rise", "fall", "climb")

_INPUTS = {
    **dict.fromkeys(("L0", "Lp", "gap", "D", "S", "C", "C_coord", "C4"), magnitude(1e-3, 1e2)),
    **dict.fromkeys(("G_coord", "G_sample", "G_slope", "rho", "z"), magnitude(1e-3, 1e2)),
    **dict.fromkeys(("A", "B"), zero_or(1e-3, 10)),
    **dict.fromkeys(("eta", "knee", "lam"), magnitude(1e-3, 0.99)),
    **dict.fromkeys(("is_corrected", "has_C_coord", "has_C4", "has_G"), one_of(0, 1)),
    **{f"listed_{name}": magnitude(0.1, 10) for name in ("peak", "rise", "fall", "climb")},
    **{f"listed_{name}": magnitude(1, 1e6) for name in ("T0", "T1", "T2")},
    "is_listed": "1",
    "is_cosine": one_of(0, 1),
    "warmup": whole(1, 1e6),
    "lr": magnitude(1e-6, 1),
    "eps": magnitude(1e-6, 1e2),
    "c": magnitude(1e-2, 1e2),
    "kappa": magnitude(1e-5, 0.7),
    "memory": momentum(0.99),
    "beta1": "memory*(1 - kappa)^(3/2)",
    "p": one_of(0, 0.5, 1.9),
    "rho1": one_of(0, 0.5, 1),
    "rho2": one_of(0, 0.5, 1.5, 2, 3),
    "d": whole(1, 1e3),
    "T": whole(10, 1e6),
    "delta": magnitude(1e-3, 0.999),
    "part": between(0.01, 0.99),
    "delta1": "part*delta",
}

_NOTATION = {
    "beta": "1 - kappa",
    "sigma": "sqrt(sigma2)",
    "is_smooth": "1 - above(p, 0)",
    "grows": "max(above(A*rho1, 0), above(B, 0)*above(rho2, 2), above(B, 1)*above(rho2, 1.9))",
    "B_1": "sqrt(kappa)/(1 - beta1)",
    "r_bar": "sqrt(1 + (above(0.1, beta1) - (1 - above(0.1, beta1))*0.4073*log(max(beta1, 0.1)))/ell)",
    "j": "1 - k*lam",
}

_SHARED = (
    *(f"{name} == listed_{name}" for name in _SCHEDULE),
    "alpha == lr*peak",
    "ell == log(1/beta)",
    "sqrt(min(sigma2, C_coord + (1 - has_C_coord)*sigma2)) <= sigma0",
    "budget <= D - D_needed",
    "average <= S - S_needed",
)
_IN_EXPECTATION = (
    "t1 == 1",
    "t2 == 1",
    "L == L0 + Lp",
    "smoothness == 2*is_smooth - 1",
    "variance == 1 - 2*grows",
)
_IN_PROBABILITY = ("t1 == 1/sqrt(delta1)", "t2 == 1/sqrt(delta - delta1)", "confidence <= delta - delta1")

_PASSIVE = (
    "gamma == 1 - beta1",
    "q == beta1/beta^(3/2)",
    "b_q == q/(1 - q)",
    "A_q == (1 - beta1*q)/(2*gamma)",
    "k == sqrt(kappa/gamma)",
    "s == sigma0*sqrt(kappa)",
    "E == D/alpha",
    "sqrt(d*gamma/(2*A_q*kappa)) <= P",  # P.1
    "L*alpha*max(1, B_1) <= Lambda",  # P.2
    "max(0, 1 - min(1, 1/(knee*r_bar))) <= dip",
    "rise + dip <= up",
    "fall + dip - (1 - min(1, B_1/knee)) <= down",
    "0.614*knee^2/ell <= missed",
    "d*(T1*ell + 2*climb*log(((G + noise_in_v)/sqrt(d) + eps)/(eps*sqrt(kappa))))/kappa <= Xi",
    "first == 1/max(B_1, knee)",  # P.3
    "1/max(1/r_bar, knee) <= top",
    "first*gap + (top - first)*(sqrt(gap) + sqrt(L/2)*1.39/(1 - q)*alpha*B_1*P)^2 <= start",
    "(q*sigma0)^2*kappa/(4*N3) <= zeta",  # P.4
    "zeta + Lambda/2 + b_q*Lambda*rho/2 <= K",  # P.5
    "gamma*s/(2*(1 - s/(c*(1 + eta)))) <= N0",  # P.6
    "beta1*s^2/(4*3*eta*c) <= N2",
    "b_q^2*s^4/(4*c)/c^2*(s + 4*eps)/(4*s^2)*c/room <= eta2",  # P.7
    "room <= A_q*c - K - zeta - b_q*Lambda/(2*rho)",  # P.8
    "max(gamma*c/2 + N2*9/8, q*s/4 + Lambda*b_q*rho/4) <= N1",
    "N3 == min(4*(N0 + N1) - 4*N2, 2*(N0 + N1) + 2*beta1*N1)",
    "max(N0 + N1, N0 + gamma*K/(1 - q)) <= N",
    "kept <= min(1/(1 + 3*eta), 1 - eta - eta2)",
    "eps + c/kept <= c_bar",
    "alpha*N*Xi <= noise",
    "alpha*(Lambda*b_q^2*P^2/2 + b_q*P*(up + down)*G + up*P^2*(c/(2*gamma) + b_q*K)) <= inertia",
    "start + noise + inertia + chance <= D_needed",
    "Lambda*b_q*P + sqrt(2*Lambda*E) <= G",
    "U == G^2/(2*L)",
    "U <= F_max",
    "correction == 2*is_corrected - 1",
    "momentum <= beta^3 - beta1^2",
    "level <= c - s",
    "storage == room",
    "descent == kept",
    "weights <= 1 - knee",
)
_PASSIVE_STOPPED = (  # P.9
    "L == L0 + Lp",
    "smoothness == 2*is_smooth - 1",
    "gamma*G*sqrt(Xi) + q*sigma*sqrt((gamma*Xi + up*P^2)/(1 - q))"
    " + (0.8*N0 + 1.6*N2 + 0.4*N3)*sqrt(d*Xi/kappa)"
    " + (2 + q/sqrt(2*A_q*gamma))*sigma*sqrt((E + G^2/c)/(kept*c)) <= spread",
    "alpha*1.01*t1*spread <= chance",
)
_MEAN_NORM = ("M^2 <= S_needed", "conversion <= 1 - k*lam")
_MEAN_SQUARE = (  # P.12
    "G_coord + G_slope*Lambda/L*gamma/(1 - q)*sqrt(T*(T*ell + 2*log((Gamma + eps)/(eps*sqrt(kappa))))/kappa)"
    " <= G_max",
    "(E*(sqrt(G_max^2 + sigma0^2 + z) + k*G_max + c_bar)"
    " + (kappa*2*C4*T0 + up*(8*sigma0^2*G^2 + 2*C4))/(8*z))/(1 - s^2/z)/T0 + G^2*missed/T0 <= S_needed",
    "conversion <= z - s^2",
    "moments == 2*has_C4*has_G - 1",
)

_SURROGATE = (
    "b == beta1/(1 - beta1)",
    "A1 <= alpha*T0",
    "sqrt(b*(1 + b) + b^2) <= b2",  # S.1
    "2*t1*sigma*sqrt((1 + log(1 + b))*alpha*E_bar/r) <= W0",  # S.4
    "gap <= start",  # S.3
    "L*X^2/2 <= curvature",
    "L*X*(1 + chi)*b2*Y <= inertia",
    "K <= noise",
    "start + curvature + inertia + noise + chance <= D_needed",  # S.7
    "D <= F_max",
    "vartheta == sqrt(1 + b)",  # S.8
    "D/A1 <= y",
    "b*climb <= missed",
    "eps_bar + G + t2*sigma <= R1",
    "eps_bar + max(sigma, eps_bar/vartheta) + 2*vartheta*y + 2*(1 + rise)/kappa*(G + t2*sigma)/T0"
    " + vartheta*G*2/sqrt(kappa)/T0 + iota*t2*sqrt(4*sigma2*T0/kappa)/T0 <= R2",
    "min(sqrt(y*R1), (y*vartheta*sqrt(kappa) + sqrt(y^2*vartheta^2*kappa + 4*y*R2))/2) <= M",
    "(M + G*missed/T0)^2 <= S_needed",
    "correction == 2*max(is_corrected, 1 - above(beta1, 0)) - 1",
    "momentum <= beta - beta1",
)
_SURROGATE_IN_EXPECTATION = ("sqrt(2*L*D) <= G", "chi == 1", "D <= E_bar")
_SURROGATE_STOPPED = (
    "L == L0 + Lp*G^p",
    "U == G*step - L*step^2/2",
    "G/(G + eps) <= chi",  # S.2
    "D + (1 + b)*alpha*G^2/eps_bar <= E_bar",
    "W <= chance",
    "height <= U - D",  # S.7
    "locality <= 1 - (1 - is_smooth)*Lp^2*min(alpha^2*d*(1 - beta1)/kappa, 2*(D - gap)/L)",
)
_SMALL_EPS = (  # S.5
    "q == beta1/beta",
    "eps_bar == (c + eps)/(1 - eta)",
    "r <= (1 - eta)*(c + eps)",
    "(1 - beta1)/(1 - q) <= gamma",
    "2*d*log(1 + sqrt(T)*(G + t1*sigma)/(sqrt(d)*eps)) <= Z",
    "sqrt(alpha^2*gamma*(d*ell*T2 + Z)/kappa) <= Y",
    "Y <= X",
    "(sigma0^2/(1 - q) + c^2/kappa)/(4*eta*(c + eps))*alpha*gamma*(d*ell*T1 + Z + d*q/(1 - q)) <= K",
    "2*W0 + t1*2*chi*sigma*sqrt(2*b)*Y <= W",
    "descent <= 1 - eta",
)
_LARGE_EPS = (  # S.6
    "eps_bar == eps",
    "r <= eps",
    "L*b2*alpha/eps <= o",
    "t1*sigma/eps <= nu",
    "nu*sqrt(alpha^2*((1 - beta1)*T2 + 2*beta1*(1 + log(T)))/(1 + beta1)) <= X0",
    "(sqrt(E_bar/eps) + t1*sigma0*sqrt(E_bar/eps)/eps + o*X0/sqrt(alpha))/(1 - o) <= H",
    "sqrt(alpha)*H + X0 <= X",
    "sqrt(alpha)*H + nu*sqrt(alpha^2*T2) <= Y",
    "t1*sigma0*sqrt(E_bar/eps)*(H + nu*sqrt(min(alpha*T1, (1 + b)*alpha*(kappa*T1 + 1 + log(T))))) <= K",
    "W0 <= W",
    "descent <= 1 - o",
)

_CONDITIONS = {
    *("budget", "average", "smoothness", "variance", "confidence", "correction", "momentum", "level"),
    *("storage", "descent", "weights", "conversion", "moments", "height", "locality"),
}


def _mean_norm(mu: str, variance: str) -> str:
    """P.11, for one envelope."""
    nu = f"max(sqrt({variance}), c_bar)"
    bracket = f"max(j^2/(4*lam) + 3*k*{mu}*lam^2/j, sqrt({mu}*kappa)/2 + 2*lam*sqrt({mu}/gamma))"
    ends = f"({nu} + 2*up*(t2*{nu} + sqrt({mu})*G) + iota*t2*sqrt(4*kappa*sigma2*T0))/kappa"
    return f"((k + lam*{mu} + {bracket})*E + lam*((c_bar + {nu})*T0 + {ends}) + G*missed)/T0"


def _variances(inputs: Domain, in_probability: bool) -> list[tuple[Domain, str]]:
    """The supremum of B x^rho2 - x^2, case by case. Its maximiser has x^(2 - rho2) = B rho2/2."""
    base, peak = "A + C", "(B*rho2/2)^(1/(2 - rho2))"
    convex = inputs.where(rho2="2", B=between(0, 1)), f"{base} <= sigma2"
    if in_probability:
        base, peak = "A*U^rho1 + C", f"min(G, {peak})"
        convex = inputs.where(rho2=one_of(2, 3)), f"{base} + max(0, B*G^rho2 - G^2) <= sigma2"
    concave = inputs.where(rho2=between(0.1, 1.5), B=magnitude(1e-3, 10), maximiser=peak)
    return [
        convex,
        (inputs.where(rho2="0"), f"{base} + B <= sigma2"),
        (concave, f"{base} + B*maximiser^rho2 - maximiser^2 <= sigma2"),
    ]


def _route(method: str, criterion: str, lines: Sequence[str], *admissible: str, **notation: object) -> Claim:
    in_probability = criterion == "probability"
    route = f"{method}-stopped" if in_probability else method
    lines = (*_SHARED, *(_IN_PROBABILITY if in_probability else _IN_EXPECTATION), *lines)
    conditions = tuple(line.split()[0] for line in lines if line.split()[0] in _CONDITIONS)
    inputs = statement(f"route {route}", stock.definitions(method, criterion, True), conditions)
    inputs = inputs.where(**_INPUTS | _NOTATION | notation, iota=str(int(in_probability)))
    inputs = (inputs if in_probability else inputs.where(chance="0")).assuming(*admissible)
    return claim(
        f"stock.assembly.{route}",
        "stock bound, statement",
        "assembly",
        f"route {route} follows from its steps",
        on(inputs, *lines),
        *(on(domain, line) for domain, line in _variances(inputs, in_probability)),
    )


def _schedules() -> Claim:
    """The numbers that the routes above take from a list, for each named schedule."""
    chain = stock.definitions("large-eps", "expectation", True)
    numbers = {symbol: body for symbol, body in chain.items() if symbol.name in ("ramp", *_SCHEDULE)}
    inputs = statement("a named schedule", numbers).where(
        T=whole(10, 1e6), warmup=whole(1, 1e7), m="min(warmup, T)", is_listed="0"
    )
    named = ("peak == m/warmup", "1 - 1/m <= rise", "climb == 1")
    cosine = (
        "T0 <= max((T + 1)/2 - (m - 1)/2, 0.148*T)",
        "(T + 1)/2 <= T1",
        "3*T/8 + 1/2 <= T2",
        "fall == 1",
    )
    return claim(
        "stock.assembly.schedules",
        "stock bound, statement",
        "assembly",
        "the numbers of the named schedules",
        on(inputs.where(is_cosine="1"), *named, *cosine),
        on(inputs.where(is_cosine="0"), *named, "T <= T1", "T <= T2", "fall == 0", "T0 <= T - (m - 1)/2"),
    )


_ROOMY = ("s < c", "room > 0", "kept > 0")
_PLAIN, _FOURTH = _mean_norm("1", "sigma2"), _mean_norm("mu_4", "sigma0^2 + 2*sqrt(C4*kappa)")
_STOPPED = {"G": magnitude(1e-2, 1e2), "step": "min(G/L, 1/Lp + is_smooth*G/L)"}

# fmt: off
CLAIMS = [
    _route("passive", "expectation",
           (*_PASSIVE, *_MEAN_NORM, "has_C4*min(plain, fourth) + (1 - has_C4)*plain <= M"),
           *_ROOMY, "k*lam < 1",
           noise_in_v="sigma", mu_4="1 + 4*sigma0^2*sqrt(kappa/C4)", plain=_PLAIN, fourth=_FOURTH),
    _route("passive", "probability", (*_PASSIVE, *_PASSIVE_STOPPED, *_MEAN_NORM, "plain <= M"),
           *_ROOMY, "k*lam < 1", noise_in_v="sqrt(kappa*(10*t1)^2*T*sigma2)", plain=_PLAIN),
    _route("passive-square", "expectation", (*_PASSIVE, *_MEAN_SQUARE), *_ROOMY, "s^2 < z",
           noise_in_v="sigma", Gamma="G_sample + G_slope*Lambda/L*T*P/sqrt(d)"),
    _route("small-eps", "expectation", (*_SURROGATE, *_SURROGATE_IN_EXPECTATION, *_SMALL_EPS)),
    _route("small-eps", "probability", (*_SURROGATE, *_SURROGATE_STOPPED, *_SMALL_EPS), **_STOPPED),
    _route("large-eps", "expectation", (*_SURROGATE, *_SURROGATE_IN_EXPECTATION, *_LARGE_EPS), "o < 1"),
    _route("large-eps", "probability", (*_SURROGATE, *_SURROGATE_STOPPED, *_LARGE_EPS), "o < 1", **_STOPPED),
    _schedules(),
]
# fmt: on
