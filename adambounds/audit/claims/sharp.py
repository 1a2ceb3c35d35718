"""The steps of docs/sharp-proof.md, the proof of this project's own bound.

Each scale that the certificate would assume (G_z, G, Q, sigma2, ...) is given the least value that is
valid for the run at hand. So every step is live, and every bound is as tight as it can be made.
"""

from typing import Any

from adambounds.audit.claim import Claim, Kind, Part, claim, on, sampled, when
from adambounds.audit.claims import sharp_assembly
from adambounds.audit.domain import Domain
from adambounds.audit.domains.objectives import at_own_height, objectives
from adambounds.audit.domains.oracles import STEPS, TREE
from adambounds.audit.domains.runs import RUNS
from adambounds.audit.language import by_name, define
from adambounds.audit.scope import STEP
from adambounds.audit.variables import between, magnitude, momentum, one_of, signed, zero_or
from adambounds.theory import sharp

_ROUTES = {route: by_name(sharp.SCALES, chain) for route, chain in sharp.ROUTES.items()}
_CONSTANTS = {name: getattr(sharp, name) for name in ("SHRINK", "SLOPE", "RATIO", "COMPARISON", "DEVIATION")}

_NOTATION = define(
    beta1="memory*sqrt(1 - 1/T)",  # so that q = memory < 1
    price="(1 - 1/T)^(-running(1))",
    Omega_t="(1 + tilt*price)/(1 + tilt)",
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
    mu_plus="(mu_tilde - c*mu_min)/(eta + eta_prime)",
    mu_minus="(eta + eta_prime)*mu_tilde + c*mu_min",
    e_plus="total(mu_plus*h^2)",
    x_t="total(mu_minus*mean(xi^2)*w_t)",
)
_TILT = zero_or(1e-3, 1e3)


def _under(route: str, domain: Domain, **scales: Any) -> Domain:
    return domain.where(**{**_ROUTES[route], **_CONSTANTS, **_NOTATION, "memory": momentum(0.999), **scales})


def _steps(route: str, **more: Any) -> list[Domain]:
    least = {"G_z": "norm(k)", "G": "norm(h)", "sigma2": "total(variance)"}
    return [_under(route, domain, **least, **more).with_effort(0.4) for domain in STEPS]


def _curved(runs: Domain) -> Domain:
    """The gradient at z_t has any sizes up to G_z, and so the curvature varies from step to step."""
    return runs.where(
        "any curvatures",
        L0=magnitude(1e-3, 1e3),
        Lp="1",
        p=one_of(0, 0.5, 1.9),
        G_z=magnitude(1e-2, 1e2),
        distance=signed(1e-2, 1e2, (runs.sizes[STEP], 1)),
        k_size="G_z/(1 + distance^2)",
        k_rms="sqrt(running(k_size^2)/T)",
        L_t="L0 + Lp*k_size^p",
        price="(1 - 1/T)^(-t)*L_t/L_min",
    )


def _tree(route: str, **more: Any) -> Domain:
    return _under(
        route,
        TREE,
        eta=magnitude(1e-3, 0.5),
        eta_prime=magnitude(1e-3, 0.5),
        tilt=_TILT,
        p="0",
        L="curvature",
        gap="curvature*start^2/2",
        G_z="worst(norm(k))",
        G="worst(norm(h))",
        Q="worst(running(Omega_t*taken(total(g^2))))/T",
        S_prime="worst(running(total(h^2)))/T",
        sigma2="variance",
        sigma2_base="variance",
        psi_mean="0",
        sigma2_mean="variance*(T - 1)/T",
        E_bar="worst(running(e_t))",
        lagged="sqrt(running(energy_prev))",
        rescaled="sqrt(running(taken(total((r_t*u_prev)^2))))",
        **more,
    ).with_effort(0.25)


_RUNS = [_under("joint", domain, tilt=_TILT, Q="running(Omega_t*total(g^2))/T") for domain in RUNS]
_CURVED = [_curved(runs) for runs in _RUNS]
_ONE_STEP = _steps("joint")
_LOG_STEP = _steps(
    "logarithmic",
    spent=magnitude(1e-4, 0.999),
    part=between(0.01, 0.99),
    eta="spent*(1 - part)",
    eta_prime="spent*part",
    unused=zero_or(1e-4, 1e8),
    Q="total(past^2)*history/T + unused",
)
_LOG_TREE = _tree("logarithmic", delta1="delta/2", M="running(total(mean(h*lam*g) - taken(h*lam*g)))")
_JOINT = _tree(
    "joint",
    W_noise=next(part for part in _ROUTES["joint"]["W"].args if part.has(sharp.kappa)),
    M_1="running(mean(X_t) - taken(X_t))",
    M_2="above((gamma*Y)^2, W_noise)*zeta*running(taken(P_t) - mean(P_t))",
    spread="chi_r*sqrt(running(taken(total((xi*u_prev)^2))))",
    overshoot="max(0, M_1 + (c1/(2*sqrt(W)) + c2)*M_2 + L*b*(Y_L + b*(R + R0)/2)*spread)",
    noise_energy="(running(Omega_t*taken(total(xi^2))) + max(0, 2*running(Omega_t*taken(total(h*xi)))))/T",
)
_NOISE = "A = 0; U_theta = 1; rho1 = 1; C >= 0; B >= 0; G > 0"
_POWERS = ("0 <= rho2 < 2", "rho2 = 2", "2 < rho2 <= 6")


def _step(label: str, kind: Kind, summary: str, *parts: Part, **notes: Any) -> Claim:
    return claim(f"sharp.{label}", f"sharp bound, {label}", kind, summary, *parts, **notes)


def _algebra(cases: str | list[str], *statements: str, route: str = "joint") -> Part:
    return when(cases, *statements, theory=_ROUTES[route] | _CONSTANTS)


# fmt: off
CLAIMS = [
    _step("1.1", "objective", "local descent",
          on(objectives, "F_near - F - tangent <= (L0 + Lp*G^p)*reach^2/2")),
    _step("1.2", "objective", "the height bounds the gradient",
          on(lambda: at_own_height(_ROUTES["basic"]), "U <= F"),
          sampled(_algebra([f"L0 > 0; Lp > 0; G_z > 0; larger >= G_z; {case}" for case in ("p = 0",
                                                                                           "0 < p < 2")],
                           "U <= at(U, G_z, larger)"))),
    _step("2.1", "pathwise", "the normalised energy telescopes",
          on(_RUNS, "w_t <= omega", "running(total(omega)) <= Z", "a0^2 <= (1 - 1/T)*v_prev", "v <= a1^2")),
    _step("2.2", "pathwise", "the samples' energy",
          on(_RUNS, "running(energy_g) <= Y^2", "norm(lam*g) <= y_bar")),
    _step("2.3", "pathwise", "the momentum's energy",
          on(_RUNS, "lam <= (1 + nu)*lam_prev", "running(energy_m) <= (gamma*Y)^2")),
    _step("2.4", "pathwise", "the momentum at one time",
          on(_RUNS, "norm(lam*m) <= u_bar", "abs(lam*m) <= u_hat")),
    _step("2.5", "conditional", "at theta: the gradient, the height and the variance",
          on(_tree("joint"), "norm(h - k) <= L*b*norm(u_prev)", "running(total(k^2)) <= T*k_rms^2",
             "curvature*theta^2/2 - (Psi - 1) <= G_z*b*u_bar + L*(b*u_bar)^2/2"),
          sampled(_algebra([f"{_NOISE}; 0 <= h <= G; {case}" for case in _POWERS],
                           "B*h^rho2 + C - h^2 <= sigma2"))),
    _step("2.6", "pathwise", "curvature is charged where it is",
          on(_CURVED, "Omega_t <= Omega_max", "running(L_t*energy_g) <= L*Y_L^2")),
    _step("2.7", "pathwise", "the mean weight", on(_CURVED, "running(Omega_t) <= T*Omega_mean")),
    _step("3.1", "algebraic", "the step of the auxiliary sequence",
          when("0 <= beta1 < 1; lam > 0; lam_prev > 0; m_prev real; g real; theta real;"
               " theta_next = theta - lam*m",
               "z_next - z == -lam*g + r*(1 - lam/lam_prev)*lam_prev*m_prev")),
    _step("3.2", "pathwise", "the relative change of a stepsize",
          on(_RUNS, "abs(r_t) <= min(1, s*(nu + omega/2))")),
    _step("3.3", "pathwise", "the cost of changing stepsizes", on(_RUNS, "running(norm(r_t*u_prev)) <= J")),
    _step("3.4", "pathwise", "its square",
          sampled(_algebra("0 < x <= 50", "(1 - exp(-x/2))^2 <= RATIO*x")),
          on(_RUNS, "r_t^2 <= s^2*(nu^2 + RATIO*omega)", "running(total((r_t*u_prev)^2)) <= R^2")),
    _step("3.5", "pathwise", "the summed descent",
          on(_RUNS, "norm(z_next - z) <= y_bar + b*u_bar"),
          on(_JOINT, "taken(Psi_next) - 1 - gap + running(taken(X_t)) <= L/2*(Y_L + b*rescaled)^2")),
    _step("4.1", "pathwise", "the step is Lipschitz in the sample",
          on(_ONE_STEP, "abs(lam*g - at(lam*g, g, h)) <= mu*abs(xi)",
             "mu <= min(mu_bar, (1 + nu)*lam_prev)")),
    _step("4.2", "pathwise", "how much a sample shrinks the stepsize",
          _algebra("y > 1", "(1 - 1/y)^2 <= SHRINK^2*(y^2 - 1)"),
          on(_ONE_STEP, "1 - lam/mu <= chi*abs(g)")),
    _step("4.3", "conditional", "the bias of one step",
          on(_ONE_STEP, "abs(mean(lam*g) - mu*h) <= chi*mu*mean(g^2)",
             "total(mu*k*h - mean(k*lam*g)) <= chi*G_z*e_t + chi*sqrt(mu_bar*e_k)*sigma2")),
    _step("4.4", "conditional", "the variance of one step",
          on(_ONE_STEP, "mean(total(k*(lam*g - mean(lam*g)))^2) <= mu_bar*sigma2*e_k")),
    _step("5.1", "conditional", "the mean variance, when the gradient takes two sizes",
          sampled(_algebra([f"{_NOISE}; 0 < high <= G; 0 < low <= high; 0 <= share <= 1;"
                            f" S_prime >= share*high^2 + (1 - share)*low^2; {case}" for case in _POWERS],
                           "share*at(sigma2, G, high) + (1 - share)*at(sigma2, G, low) <= sigma2_mean"))),
    _step("5.2", "probabilistic", "the raw energy",
          on(_JOINT, "running(Omega_t*taken(total(g^2)))/T <= Omega_max*S_prime + noise_energy",
             "expect(noise_energy) <= Omega_mean*sigma2_base + Omega_max*sqrt(sigma2*S_prime/T)")),
    _step("B.1", "probabilistic", "the raw energy, by Markov's and Minkowski's inequalities",
          on(_tree("basic", delta1=magnitude(1e-4, 0.9)),
             "expect(above(final(running(Omega_t*taken(total(g^2))))/T, Q_needed)) <= delta1")),
    _step("B.2", "probabilistic", "the Dubins-Savage inequality, and the best split of eta",
          on(TREE.where(x=magnitude(1e-3, 1e5), y=magnitude(1e-5, 1e3)),
             "expect(above(final(highest(running(taken(xi) - y*mean(xi^2)))), x)) <= 1/(1 + x*y)"),
          _algebra("T >= 10; chi > 0; sigma2 > 0; eta > 0; delta1 > 0; odds > 0;"
                   " delta = delta1 + 1/(1 + odds^2);"
                   " ratio = chi*sqrt(T*sigma2)/(2*odds); eta2 = eta/(1 + ratio)",
                   "T*chi^2*sigma2^2/(4*(eta - eta2)) + sigma2*odds^2/eta2 <= N", route="basic")),
    _step("B.3", "pathwise", "from the gradient at z to that at theta, and the budget",
          _algebra("eta > 0; eta_prime > 0; h real; x real",
                   "(1 - eta - eta_prime)*h^2 - ((h + x)*h - eta*(h + x)^2)"
                   " <= (eta + (1 - 2*eta)^2/(4*eta_prime))*x^2"),
          on(_tree("basic", delta1="delta/2", M="running(total(mean(k*lam*g) - taken(k*lam*g)))",
                   eta1="eta/(1 + 2*sqrt(1/(delta - delta1) - 1)/(chi*sqrt(T*sigma2)))"),
             "taken(Psi_next) - 1 - gap + c*running(e_t) - M + (eta - eta1)*running(e_k)"
             " + mu_bar*sigma2*(1/(delta - delta1) - 1)/(eta - eta1) <= cost")),
    _step("J.1", "conditional", "the mean change of a stepsize",
          on(_ONE_STEP, "mean(abs(r_t)) <= rho", "abs(at(r_t, g, h)) <= rho")),
    _step("J.2", "pathwise", "that change is Lipschitz in the sample",
          _algebra("x > 0", "x^2 <= SLOPE^2*(1 + x^2)^3"),
          on(_ONE_STEP, "abs(r_t - at(r_t, g, h)) <= chi_r*abs(xi)")),
    _step("J.3", "probabilistic", "its cost, in the mean",
          on(_JOINT, "rescaled <= rho*gamma*Y + spread", "expect(spread^2) <= sigma2*(chi_r*gamma*Y)^2",
             "(Y_L + b*rescaled)^2 <= (Y_L + b*R0)^2 + 2*b*(Y_L + b*(R + R0)/2)*spread")),
    _step("J.4", "probabilistic", "momentum averages the noise",
          on(_RUNS, "running(energy_m) <= (kappa*Y)^2 + zeta*running(P_t)"),
          on(_ONE_STEP, "abs(mean(P_t)) <= total(abs(u_prev)*mu*((1 + 2*chi*G)*abs(h) + 2*chi*variance))",
             "mean((P_t - mean(P_t))^2) <= sigma2*mu_bar^2*energy_prev"),
          on(_JOINT, "lagged^2 - M_2 <= W", "expect(M_2^2) <= sigma2*(zeta*mu_bar*gamma*Y)^2")),
    _step("J.5", "conditional", "the mean descent",
          on(_JOINT, "running(e_t - mean(X_t))"
                     " <= (1 - c)*running(e_t) + bias^2/(4*eta) + c1*lagged + c2*lagged^2")),
    _step("J.6", "pathwise", "the budget",
          on(_JOINT, "taken(Psi_next) - 1 - gap + c*running(e_t) - overshoot <= cost0")),
    _step("J.7", "probabilistic", "the second moment of the overshoot",
          on(_JOINT, "expect(overshoot^2) <= V^2")),
    _step("J.8", "probabilistic", "one event for the overshoot and the raw energy",
          on(_JOINT.where(u=magnitude(1e-3, 1e5), part=magnitude(1e-3, 0.999), delta1="part*delta"),
             "expect(above(final(highest((overshoot/x_bar)^2 + noise_energy/w2)), 1)) <= delta")),
    _step("J.9", "pathwise", "less energy costs less curvature",
          sampled(_algebra("L > 0; alpha_bar > 0; 0 < s <= 1; Omega_max >= 1; v_init > 0; d >= 1; Q > 0;"
                           " 0 < w2 <= Q; 0 < y <= 1",
                           "L/2*at(Y_L^2, Q, Q - w2*y^2) + phi*y^2 <= L/2*Y_L^2")),
          _algebra("gap >= 0; cost0 > 0; x_bar > 0; phi > 0; 0 < y <= 1", "D0 + x_bar*y - phi*y^2 <= D")),
    _step("J.10", "algebraic", "less energy leaves longer steps",
          _algebra("a1 > 0; eps > 0; 0 < w2 <= a1^2; 0 < y <= 1",
                   "sqrt(a1^2 - w2*y^2) + eps <= (a1 + eps)*(1 - vartheta*y^2/2)"),
          _algebra("D0 > 0; x_bar > 0; phi > 0; 0 < vartheta < 1; 0 < y <= 1",
                   "(D0 + x_bar*y - phi*y^2)*(1 - vartheta*y^2/2)"
                   " <= D0 + x_bar*y - (vartheta*D0/2 + phi/(1 + vartheta))*y^2"),
          _algebra("x_bar > 0; slope > 0; 0 < y <= 1",
                   "x_bar*y - slope*y^2 <= min(x_bar, x_bar^2/(4*slope))")),
    _step("L.0", "conditional", "the spare descent",
          on(_LOG_STEP, "mu_min <= mu_tilde <= min(mu_bar, alpha_bar/sqrt(mean(g^2)))"),
          _algebra("0 < c < 1; mu_min > 0; mu >= mu_min",
                   "(1 - c)*mu^2 <= (mu - c*mu_min)*((1 - c)*mu + c*mu_min)")),
    _step("L.1", "conditional", "the bias against a stepsize that expects the sample",
          on(_LOG_STEP, "abs(mean(lam*g) - mu_tilde*h) <= mu_tilde*sqrt(2*variance*mean(w_t))",
             "c*mu_min*total(h^2) + (eta + eta_prime)*e_plus - total(mean(h*lam*g))"
             " <= eta_prime*e_plus + mean(x_t)/(2*eta_prime)")),
    _step("L.2", "conditional", "its variance",
          on(_LOG_STEP, "mean((lam*g - mean(lam*g))^2) <= mu_tilde^2*min(mean(g^2), DEVIATION^2*variance)",
             "mean(total(h*(lam*g - mean(lam*g)))^2) <= V*e_plus")),
    _step("L.3", "conditional", "Bernstein's supermartingale",
          on(_LOG_STEP, "total(h*(mean(lam*g) - lam*g)) <= 2*alpha_bar*G*sqrt(d)"),
          sampled(_algebra("0 < w < 1; 0 < j < 3; 0 < up <= 1; down = up*w/(1 - w)",
                           "log(w*exp(j*up) + (1 - w)*exp(-j*down)) <= j^2*up*down/(2*(1 - j/3))"))),
    _step("L.4", "pathwise", "the realised cost of the bias",
          on(_LOG_STEP, "x_t <= H_prime", "mu_tilde*variance <= H"),
          on([runs.where(sigma=magnitude(1e-4, 1e8)) for runs in _RUNS],
             "running(total(sigma*w_t/sqrt((T - 1)*v_prev + sigma^2)))"
             " <= 2*d*log(1 + 2*sigma/(sqrt(T)*a0))"),
          on(_LOG_TREE, "running(taken(x_t)) <= X")),
    _step("L.5", "conditional", "its mean cost",
          sampled(_algebra("0 < x <= 1", "x <= COMPARISON*(1 - exp(-x))"))),
    _step("L.6", "pathwise", "the budget",
          on(_LOG_TREE, "running(taken(total((h - k)*lam*g))) <= L*b*gamma*Y^2",
             "taken(Psi_next) - 1 - gap + running(c*mu_min*total(h^2) + eta*e_plus) - M"
             " - running(mean(x_t))/(2*eta_prime) <= cost - N")),
    *sharp_assembly.CLAIMS,
]
