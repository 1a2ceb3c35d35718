"""The steps of docs/sharp-proof.md, the proof of this project's own bound.

Each scale that the certificate would assume (G_z, G, Q, sigma2, ...) is given the least value that is
valid for the run at hand. So every step is live, and every bound is as tight as it can be made.
"""

from typing import Any

from adambounds.audit.arena import Arena
from adambounds.audit.arenas.objectives import objectives
from adambounds.audit.arenas.oracles import STEPS, TREE
from adambounds.audit.arenas.runs import RUNS
from adambounds.audit.claim import (
    ALGEBRAIC,
    CONDITIONAL,
    OBJECTIVE,
    PATHWISE,
    PROBABILISTIC,
    Claim,
    Kind,
    Part,
    claim,
    on,
    sampled,
    when,
)
from adambounds.audit.knobs import magnitude, momentum
from adambounds.audit.language import by_name, define
from adambounds.theory import sharp

_ROUTES = {route: by_name(sharp.SCALES, chain) for route, chain in sharp.ROUTES.items()}
_CONSTANTS = {name: getattr(sharp, name) for name in ("SHRINK", "SLOPE", "RATIO", "COMPARISON")}

_NOTATION = define(
    beta1="memory*sqrt(1 - 1/T)",  # so that q = memory < 1
    w_t="g^2/(T*v)",
    omega="log(1 + g^2/((T - 1)*v_prev))",
    r_t="1 - lam/lam_prev",
    u_prev="lam_prev*m_prev",
    mu="alpha/(sqrt((1 - 1/T)*v_prev) + eps)",
    e_t="total(mu*h^2)",
    e_k="total(mu*k^2)",
    X_t="total(k*(lam*g - b*r_t*u_prev))",
    P_t="total(lam*m_prev*lam*g)/(1 + nu)",
    mu_tilde="alpha/(sqrt((1 - 1/T)*v_prev + mean(g^2)/T) + eps)",
    e_tilde="total(mu_tilde*h^2)",
    x_t="total(mu_tilde*mean(xi^2)*w_t)",
)


def _under(route: str, arena: Arena, **scales: Any) -> Arena:
    return arena.where(**{**_ROUTES[route], **_CONSTANTS, **_NOTATION, "memory": momentum(0.999), **scales})


def _steps(route: str) -> list[Arena]:
    least = {"G_z": "norm(k)", "G": "norm(h)", "sigma2": "total(variance)", "eta_prime": magnitude(1e-3, 1)}
    return [_under(route, arena, **least).with_effort(0.4) for arena in STEPS]


def _tree(route: str, **more: Any) -> Arena:
    return _under(
        route,
        TREE,
        eta=magnitude(1e-3, 0.5),
        eta_prime=magnitude(1e-3, 0.5),
        L="curvature",
        gap="curvature*start^2/2",
        G_z="worst(norm(k))",
        G="worst(norm(h))",
        Q="worst(running(taken(total(g^2))))/T",
        S_prime="worst(running(total(h^2)))/T",
        sigma2="variance",
        sigma2_mean="variance*(T - 1)/T",
        E_bar="worst(running(e_t))",
        lagged="sqrt(running(energy_prev))",
        rescaled="sqrt(running(taken(total((r_t*u_prev)^2))))",
        **more,
    ).with_effort(0.25)


_RUNS = [_under("joint", arena, Q="running(total(g^2))/T") for arena in RUNS]
_ONE_STEP, _LOG_STEP = _steps("joint"), _steps("logarithmic")
_JOINT = _tree(
    "joint",
    W_noise=next(part for part in _ROUTES["joint"]["W"].args if part.has(sharp.kappa)),
    M_1="running(mean(X_t) - taken(X_t))",
    M_2="above((gamma*Y)^2, W_noise)*zeta*running(taken(P_t) - mean(P_t))",
    spread="chi_r*sqrt(running(taken(total((xi*u_prev)^2))))",
    overshoot="max(0, M_1 + (c1/(2*sqrt(W)) + c2)*M_2 + L*b*(Y + b*(R + R0)/2)*spread)",
    noise_energy="(running(taken(total(xi^2))) + max(0, 2*running(taken(total(h*xi)))))/T",
)
_NOISE = "A = 0; U_theta = 1; rho1 = 1; C >= 0; B >= 0; G > 0"
_POWERS = ("0 <= rho2 < 2", "rho2 = 2", "2 < rho2 <= 6")


def _heights() -> list[Arena]:
    return [arena.where(**{name: _ROUTES["basic"][name] for name in ("L", "radius", "U")}, G_z="G")
            for arena in objectives()]  # fmt: skip


def _step(label: str, kind: Kind, summary: str, *parts: Part, **notes: Any) -> Claim:
    return claim(f"sharp.{label}", f"sharp bound, {label}", kind, summary, *parts, **notes)


def _algebra(cases: str | list[str], *statements: str, route: str = "joint") -> Part:
    return when(cases, *statements, theory=_ROUTES[route] | _CONSTANTS)


# fmt: off
CLAIMS = [
    _step("1.1", OBJECTIVE, "local descent",
          on(objectives, "F_near - F - tangent <= (L0 + Lp*G^p)*reach^2/2")),
    _step("1.2", OBJECTIVE, "the height bounds the gradient",
          on(_heights, "U <= F"),
          sampled(_algebra([f"L0 > 0; Lp > 0; G_z > 0; larger >= G_z; {case}" for case in ("p = 0",
                                                                                           "0 < p < 2")],
                           "U <= at(U, G_z, larger)"))),
    _step("2.1", PATHWISE, "the normalised energy telescopes",
          on(_RUNS, "w_t <= omega", "running(total(omega)) <= Z", "a0^2 <= (1 - 1/T)*v_prev", "v <= a1^2")),
    _step("2.2", PATHWISE, "the samples' energy",
          on(_RUNS, "running(energy_g) <= Y^2", "norm(lam*g) <= y_bar")),
    _step("2.3", PATHWISE, "the momentum's energy",
          on(_RUNS, "lam <= (1 + nu)*lam_prev", "running(energy_m) <= (gamma*Y)^2")),
    _step("2.4", PATHWISE, "the momentum at one time",
          on(_RUNS, "norm(lam*m) <= u_bar", "abs(lam*m) <= u_hat")),
    _step("2.5", CONDITIONAL, "at theta: the gradient, the height and the variance",
          on(_tree("joint"), "norm(h - k) <= L*b*norm(u_prev)",
             "curvature*theta^2/2 - (Psi - 1) <= G_z*b*u_bar + L*(b*u_bar)^2/2"),
          sampled(_algebra([f"{_NOISE}; 0 <= h <= G; {case}" for case in _POWERS],
                           "B*h^rho2 + C - h^2 <= sigma2"))),
    _step("3.1", ALGEBRAIC, "the step of the auxiliary sequence",
          when("0 <= beta1 < 1; lam > 0; lam_prev > 0; m_prev real; g real; theta real;"
               " theta_next = theta - lam*m",
               "z_next - z == -lam*g + r*(1 - lam/lam_prev)*lam_prev*m_prev")),
    _step("3.2", PATHWISE, "the relative change of a stepsize",
          on(_RUNS, "abs(r_t) <= min(1, s*(nu + omega/2))")),
    _step("3.3", PATHWISE, "the cost of changing stepsizes", on(_RUNS, "running(norm(r_t*u_prev)) <= J")),
    _step("3.4", PATHWISE, "its square (refinement R1)",
          sampled(_algebra("0 < x <= 50", "(1 - exp(-x/2))^2 <= RATIO*x")),
          on(_RUNS, "r_t^2 <= s^2*(nu^2 + RATIO*omega)", "running(total((r_t*u_prev)^2)) <= R^2")),
    _step("3.5", PATHWISE, "the summed descent",
          on(_RUNS, "norm(z_next - z) <= y_bar + b*u_bar"),
          on(_JOINT, "taken(Psi_next) - 1 - gap + running(taken(X_t)) <= L/2*(Y + b*rescaled)^2")),
    _step("4.1", PATHWISE, "the step is Lipschitz in the sample",
          on(_ONE_STEP, "abs(lam*g - at(lam*g, g, h)) <= mu*abs(xi)",
             "mu <= min(mu_bar, (1 + nu)*lam_prev)")),
    _step("4.2", PATHWISE, "how much a sample shrinks the stepsize",
          _algebra("y > 1", "(1 - 1/y)^2 <= SHRINK^2*(y^2 - 1)"),
          on(_ONE_STEP, "1 - lam/mu <= chi*abs(g)")),
    _step("4.3", CONDITIONAL, "the bias of one step",
          on(_ONE_STEP, "abs(mean(lam*g) - mu*h) <= chi*mu*mean(g^2)",
             "total(mu*k*h - mean(k*lam*g)) <= chi*G_z*e_t + chi*sqrt(mu_bar*e_k)*sigma2")),
    _step("4.4", CONDITIONAL, "the variance of one step",
          on(_ONE_STEP, "mean(total(k*(lam*g - mean(lam*g)))^2) <= mu_bar*sigma2*e_k")),
    _step("5.1", CONDITIONAL, "the mean variance, when the gradient takes two sizes",
          sampled(_algebra([f"{_NOISE}; 0 < high <= G; 0 < low <= high; 0 <= share <= 1;"
                            f" S_prime >= share*high^2 + (1 - share)*low^2; {case}" for case in _POWERS],
                           "share*at(sigma2, G, high) + (1 - share)*at(sigma2, G, low) <= sigma2_mean"))),
    _step("5.2", PROBABILISTIC, "the raw energy",
          on(_JOINT, "running(taken(total(g^2)))/T <= S_prime + noise_energy",
             "expect(noise_energy) <= sigma2_mean + sqrt(sigma2*S_prime/T)")),
    _step("B.1", PROBABILISTIC, "the raw energy, by Markov's and Minkowski's inequalities",
          on(_tree("basic", delta1=magnitude(1e-4, 0.9)),
             "expect(above(final(running(taken(total(g^2))))/T, Q_needed)) <= delta1")),
    _step("B.2", PROBABILISTIC, "the Dubins-Savage inequality, and the best split of eta",
          on(TREE.where(x=magnitude(1e-3, 1e5), y=magnitude(1e-5, 1e3)),
             "expect(above(final(highest(running(taken(xi) - y*mean(xi^2)))), x)) <= 1/(1 + x*y)"),
          _algebra("T >= 10; chi > 0; sigma2 > 0; eta > 0; delta1 > 0; odds > 0;"
                   " delta = delta1 + 1/(1 + odds^2);"
                   " ratio = chi*sqrt(T*sigma2)/(2*odds); eta2 = eta/(1 + ratio)",
                   "T*chi^2*sigma2^2/(4*(eta - eta2)) + sigma2*odds^2/eta2 <= N", route="basic")),
    _step("B.3", PATHWISE, "from the gradient at z to that at theta, and the budget",
          _algebra("eta > 0; eta_prime > 0; h real; x real",
                   "(1 - eta - eta_prime)*h^2 - ((h + x)*h - eta*(h + x)^2)"
                   " <= (eta + (1 - 2*eta)^2/(4*eta_prime))*x^2"),
          on(_tree("basic", delta1="delta/2", M="running(total(mean(k*lam*g) - taken(k*lam*g)))",
                   eta1="eta/(1 + 2*sqrt(1/(delta - delta1) - 1)/(chi*sqrt(T*sigma2)))"),
             "taken(Psi_next) - 1 - gap + c*running(e_t) - M + (eta - eta1)*running(e_k)"
             " + mu_bar*sigma2*(1/(delta - delta1) - 1)/(eta - eta1) <= cost")),
    _step("J.1", CONDITIONAL, "the mean change of a stepsize",
          on(_ONE_STEP, "mean(abs(r_t)) <= rho", "abs(at(r_t, g, h)) <= rho")),
    _step("J.2", PATHWISE, "that change is Lipschitz in the sample",
          _algebra("x > 0", "x^2 <= SLOPE^2*(1 + x^2)^3"),
          on(_ONE_STEP, "abs(r_t - at(r_t, g, h)) <= chi_r*abs(xi)")),
    _step("J.3", PROBABILISTIC, "its cost, in the mean (refinement R3)",
          on(_JOINT, "rescaled <= rho*gamma*Y + spread", "expect(spread^2) <= sigma2*(chi_r*gamma*Y)^2",
             "(Y + b*rescaled)^2 <= (Y + b*R0)^2 + 2*b*(Y + b*(R + R0)/2)*spread")),
    _step("J.4", PROBABILISTIC, "momentum averages the noise",
          on(_RUNS, "running(energy_m) <= (kappa*Y)^2 + zeta*running(P_t)"),
          on(_ONE_STEP, "abs(mean(P_t)) <= total(abs(u_prev)*mu*((1 + 2*chi*G)*abs(h) + 2*chi*variance))",
             "mean((P_t - mean(P_t))^2) <= sigma2*mu_bar^2*energy_prev"),
          on(_JOINT, "lagged^2 - M_2 <= W", "expect(M_2^2) <= sigma2*(zeta*mu_bar*gamma*Y)^2")),
    _step("J.5", CONDITIONAL, "the mean descent (refinement R2)",
          on(_JOINT, "running(e_t - mean(X_t))"
                     " <= (1 - c)*running(e_t) + bias^2/(4*eta) + c1*lagged + c2*lagged^2")),
    _step("J.6", PATHWISE, "the budget",
          on(_JOINT, "taken(Psi_next) - 1 - gap + c*running(e_t) - overshoot <= cost0")),
    _step("J.7", PROBABILISTIC, "the second moment of the overshoot",
          on(_JOINT, "expect(overshoot^2) <= V^2")),
    _step("J.8", PROBABILISTIC, "one event for the overshoot and the raw energy",
          on(_JOINT.where(u=magnitude(1e-3, 1e5), part=magnitude(1e-3, 0.999), delta1="part*delta"),
             "expect(above(final(highest((overshoot/x_bar)^2 + noise_energy/w2)), 1)) <= delta")),
    _step("J.9", ALGEBRAIC, "a large overshoot leaves less energy",
          _algebra("a1 > 0; eps > 0; 0 < w2 <= a1^2; 0 < y <= 1",
                   "sqrt(a1^2 - w2*y^2) + eps <= (a1 + eps)*(1 - vartheta*y^2/2)"),
          _algebra("D0 > 0; x_bar > 0; vartheta > 0; 0 < y <= 1;"
                   " a1 > 0; eps > 0; c > 0; alpha_bar > 0; T >= 10",
                   "(D0 + x_bar*y)*(1 - vartheta*y^2/2) <= D0 + x_bar*y - vartheta*D0*y^2/2"
                   " <= S_needed*c*alpha_bar*sqrt(T)/(a1 + eps)")),
    _step("L.1", CONDITIONAL, "the bias against a stepsize that expects the sample (refinement R4)",
          on(_LOG_STEP, "mu_tilde <= min(mu_bar, alpha_bar/sqrt(mean(g^2)))",
             "abs(mean(lam*g) - mu_tilde*h) <= mu_tilde*sqrt(2*variance*mean(w_t))",
             "e_tilde - total(mean(h*lam*g)) <= eta_prime*e_tilde + mean(x_t)/(2*eta_prime)")),
    _step("L.2", CONDITIONAL, "its variance",
          on(_LOG_STEP, "mean(total(h*(lam*g - mean(lam*g)))^2) <= V*e_tilde")),
    _step("L.3", CONDITIONAL, "Bernstein's supermartingale",
          on(_LOG_STEP, "total(h*(mean(lam*g) - lam*g)) <= 2*alpha_bar*G*sqrt(d)"),
          sampled(_algebra("0 < w < 1; 0 < j < 3; 0 < up <= 1; down = up*w/(1 - w)",
                           "log(w*exp(j*up) + (1 - w)*exp(-j*down)) <= j^2*up*down/(2*(1 - j/3))"))),
    _step("L.4", CONDITIONAL, "means against realised sums",
          on(_LOG_STEP, "x_t <= min(H_prime, H*total(w_t))"),
          sampled(_algebra("0 < x <= 1", "x <= COMPARISON*(1 - exp(-x))"))),
    _step("L.5", PATHWISE, "the budget",
          on(_tree("logarithmic", delta1="delta/2", Psi_end="taken(Psi_next)",
                   M="running(total(mean(h*lam*g) - taken(h*lam*g)))"),
             "running(taken(total((h - k)*lam*g))) <= L*b*gamma*Y^2",
             "Psi_end - 1 - gap + (1 - eta_prime)*running(e_tilde) - M - running(mean(x_t))/(2*eta_prime)"
             " <= cost - N",
             "alpha/mu_tilde <= S_needed*c*alpha_bar*sqrt(T)/D")),
]
