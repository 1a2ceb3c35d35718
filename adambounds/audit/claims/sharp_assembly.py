"""How the statement of the sharp bound is put together from the steps in docs/sharp-proof.md.

Each line says what a step gives for one name of ``theory.sharp``, and is typed from the proof. A name that
the proof uses from both sides, as it does the weight Omega_max, must be equal to its formula.
"""

from adambounds.audit.assembly import statement
from adambounds.audit.claim import Claim, Part, claim, on
from adambounds.audit.domain import Domain
from adambounds.audit.variables import between, magnitude, momentum, one_of, whole, zero_or
from adambounds.theory import sharp

_CONDITIONS = ("confidence", "momentum", "descent", "locality", "height", "energy", "average")

_INPUTS = {
    **dict.fromkeys(("L0", "Lp", "gap", "eps", "G_z", "alpha_bar"), magnitude(1e-3, 1e2)),
    **dict.fromkeys(("C", "v_init", "Q", "S"), magnitude(1e-4, 1e4)),
    **dict.fromkeys(("A", "B", "tilt"), zero_or(1e-3, 1e2)),
    **dict.fromkeys(("eta", "eta_prime"), magnitude(1e-4, 0.9)),
    "p": one_of(0, 0.5, 1, 1.9),
    "rho1": between(0, 2),
    "rho2": one_of(0, 0.5, 1.5, 2, 3),
    "d": whole(1, 1e3),
    "T": whole(10, 1e6),
    "beta1": momentum(0.99),
    "delta": magnitude(1e-3, 0.999),
    "part": between(0.01, 0.99),
    "delta1": "part*delta",
}

_NOTATION = {
    "beta": "1 - 1/T",
    "sigma": "sqrt(sigma2)",
    "lag": "b*u_bar",  # bounds |theta_t - z_t|
    "rise": "G_z*lag + L*lag^2/2",  # 1.1, from z_t to theta_t
    "drift": "L*b*gamma*Y",  # 2.5: bounds the root of the sum of |h_t - k_t|^2
    "mean_square": "min(S_prime, G^2)",
    "pathwise_loss": "L/2*(Y_L + b*R)^2 + b*G_z*J",  # 3.5
    "least_step": "alpha_bar/(sqrt(T)*(a1 + eps))",
}

_SCALES = (
    "b == beta1/(1 - beta1)",
    "nu == 1/sqrt(beta) - 1",
    "q == beta1/sqrt(beta)",
    "L == L0 + Lp*G_z^p",  # 1.1
    "Omega_max == (1 + tilt*e*L/L_min)/(1 + tilt)",  # 1.3
    "a0 <= sqrt(v_init/e)",  # 2.1
    "sqrt(v_init + Q) <= a1",
    "d*log(1 + e*Q*(1 + tilt)/((1 + tilt*e)*d*v_init)) <= Z",
    "a1/(a1 + eps) <= s",  # 2.2
    "alpha_bar*s*sqrt(Z) <= Y",
    "min(alpha_bar*s*sqrt(d), Y) <= y_bar",
    "(1 - beta1)/(1 - q) <= gamma",  # 2.3
    "(1 - beta1)/sqrt(1 - q^2) <= kappa",  # 2.4
    "kappa*y_bar <= u_bar",
    "kappa*min(alpha_bar*s, Y) <= u_hat",
    "G_z + L*lag <= G",  # 2.5
    "U + rise <= U_theta",
    "A*U_theta^rho1 + C <= sigma2_base",
    "(T*S + G^2)/T <= S_prime",
    "min(G_z, (sqrt(T*S_prime) + drift)/sqrt(T)) <= k_rms",
    "alpha_bar*s*sqrt(d*log(1 + e*Q/(Omega_max*d*v_init))) <= Y_L",  # 2.6
    "s*nu*sqrt(T)*gamma*Y + s*u_hat*Z/2 <= J",  # 3.3
    "alpha_bar/(sqrt(T)*(a0 + eps)) <= mu_bar",  # 4
    "min(0.301/a0, 1/(a0 + eps))/sqrt(T) <= chi",  # 4.2
    "D + rise <= D_theta",  # 6
    "confidence <= delta - delta1",
    "momentum <= 1 - q",
    "descent == c",
    "height <= U - D",
    "energy <= Q - Q_needed",
    "average <= S - S_needed",
)
_GLOBALLY_SMOOTH = ("U <= G_z^2/(2*L)", "L_min == L", "(1 + tilt*(e - 1))/(1 + tilt) <= Omega_mean")
_LOCALLY_SMOOTH = (
    "U <= G_z*min(G_z/L, 1/Lp) - L*min(G_z/L, 1/Lp)^2/2",  # 1.2
    "L_min == L0",
    "(1 + tilt*(e - 1 + e*Lp*k_rms^p/L0))/(1 + tilt) <= Omega_mean",  # 2.7
    "locality <= 1 - Lp*(y_bar + lag)",  # 3.5
)

_RAW_ENERGY = (
    "min(J, s*sqrt((nu*gamma*Y)^2 + 0.2037*u_hat^2*Z)) <= R",  # 3.3, 3.4
    "(Omega_mean*sigma2_base + Omega_max*(psi_mean + sigma*sqrt(S_prime/T)))/delta1 + G^2/T <= w2",  # 5.2
    "Omega_max*S_prime + w2 <= Q_needed",
)

_BASIC = (
    "min(J, gamma*Y) <= R",  # 3.3
    "(sqrt(Omega_max*T*S_prime) + sqrt(T*Omega_mean*sigma2/delta1))^2/T <= Q_needed",  # B.1
    "(sqrt(T*chi^2*sigma2^2/4) + sqrt(sigma2*(1/(delta - delta1) - 1)))^2/eta <= N",  # B.2
    "c <= 1 - eta - eta_prime - chi*G_z",  # B.3
    "gap + pathwise_loss + mu_bar*N + mu_bar*(eta + (1 - 2*eta)^2/(4*eta_prime))*drift^2 <= D",
    "D/(c*least_step*T) <= S_needed",
)

_JOINT = (
    *_RAW_ENERGY,
    "nu + (sigma2 + G^2)/(2*T*a0*(a0 + eps)) <= rho",  # J.1
    "(1 + nu)*min(0.385/a0, 1/(a0 + eps))/sqrt(T) <= chi_r",  # J.2
    "min(R, rho*gamma*Y) <= R0",  # J.3
    "zeta == 2*q*(1 - beta1)/(1 - q^2)",  # J.4
    "U/c + mu_bar*G^2 <= E_bar",
    "chi*sqrt(mu_bar)*sqrt(T*sigma2*(sigma2_base + psi_mean)) <= bias",
    "min((gamma*Y)^2, (kappa*Y)^2 + zeta*gamma*Y*sqrt(mu_bar)*((1 + 2*chi*G)*sqrt(E_bar) + 2*bias)) <= W",
    "c <= 1 - eta - eta_prime - chi*G_z",  # J.5
    "bias*sqrt(mu_bar)*L*b + b*rho*sqrt(T)*k_rms <= c1",
    "mu_bar*(L*b)^2/(4*eta_prime) <= c2",
    "gap + L/2*(Y_L + b*R0)^2 + bias^2/(4*eta) + c1*sqrt(W) + c2*W <= D0",  # J.6
    "sigma*(sqrt(mu_bar)*(sqrt(E_bar) + sqrt(mu_bar)*drift) + b*chi_r*G_z*gamma*Y)"  # J.7: M',
    " + (c1/(2*sqrt(W)) + c2)*zeta*mu_bar*sigma*gamma*Y"  # M'',
    " + L*b*(Y_L + b*(R + R0)/2)*chi_r*sigma*gamma*Y <= V",  # and P
    "sqrt(V^2/(delta - delta1)) <= x_bar",  # J.8
    "phi <= L/2*(alpha_bar*s)^2*w2*e/(Omega_max*v_init)/(1 + e*Q/(Omega_max*d*v_init))",  # J.9
    "D0 + min(x_bar, x_bar^2/(4*phi)) <= D",
    "vartheta <= w2/(a1*(a1 + eps))",  # J.10
    "(D0 + min(x_bar, x_bar^2/(4*(vartheta*D0/2 + phi/(1 + vartheta)))))/(c*least_step*T) <= S_needed",
)

_LOGARITHMIC = (
    *_RAW_ENERGY,
    "mu_min <= alpha_bar/(sqrt(T)*(sqrt(a1^2 + (sigma2 + G^2)/T) + eps))",
    "c == 1 - eta - eta_prime",  # L.0
    "min(sqrt(sigma2 + G^2), 2.415*sigma) <= r_bar",  # L.2
    "(1 - c)*alpha_bar*sqrt(d)*r_bar + c*mu_min*r_bar^2 <= V",
    "min(alpha_bar*sigma, mu_bar*sigma2) <= H",  # L.4
    "(1 - c)*min(alpha_bar*sigma*sqrt(d), mu_bar*sigma2) + c*mu_min*sigma2 <= H_prime",
    "(1 - c)*min(H*Z, 2*d*alpha_bar*sigma*log(1 + 2*sigma/(sqrt(T)*a0))) + c*mu_min*sigma2*Z <= X",
    "-log((delta - delta1)/2) <= ell",  # L.3 and L.5 each fail with probability exp(-ell)
    "ell*(V/(2*eta) + 2*alpha_bar*G*sqrt(d)/3) + 1.582*(X + H_prime*ell)/(2*eta_prime) <= N",
    "gap + pathwise_loss + drift*Y + N <= D",  # L.6
    "D/(c*mu_min*T) <= S_needed",
)


def _variances(inputs: Domain, *, is_averaged: bool) -> list[Part]:
    """Steps 2.5 and 5.1, by the shape of B x^rho2 - x^2: psi(y) is its largest value for x^2 <= y."""

    def psi(y: str, peak: str) -> str:
        x = f"min(sqrt({y}), {peak})"
        return f"max(0, B*{x}^rho2 - {x}^2)"

    top = "(B*rho2/2)^(1/(2 - rho2))"
    concave = inputs.where("0 < rho2 < 2", rho2=between(0.1, 1.8), B=magnitude(1e-3, 1e2))
    convex = inputs.where("rho2 >= 2", rho2=one_of(2, 2.5, 4))
    cases = [
        (inputs.where("rho2 = 0", rho2="0"), "B", "B"),
        (concave, psi("G^2", top), psi("mean_square", top)),
        (convex, psi("G^2", "G"), f"{psi('G^2', 'G')}*mean_square/G^2"),
    ]
    parts = [on(domain, f"sigma2_base + {largest} <= sigma2") for domain, largest, _ in cases]
    if is_averaged:
        parts += [on(domain, f"{mean} <= psi_mean") for domain, _, mean in cases]
    return parts


def _assembly(route: str, lines: tuple[str, ...]) -> Claim:
    stated = statement(f"the statement of route {route}", sharp.definitions(route), _CONDITIONS)
    inputs = stated.where(**_INPUTS, **_NOTATION).assuming("q < 1", "eta + eta_prime < 1", "c > 0")
    return claim(
        f"sharp.assembly.{route}",
        "sharp bound, statement",
        "assembly",
        f"route {route} follows from its steps",
        on(inputs, *_SCALES, *lines),
        on(inputs.where("p = 0", p="0"), *_GLOBALLY_SMOOTH),
        on(inputs.where("p > 0", p=between(0.05, 1.95)), *_LOCALLY_SMOOTH),
        *_variances(inputs, is_averaged=route != "basic"),
    )


CLAIMS = [_assembly("basic", _BASIC), _assembly("joint", _JOINT), _assembly("logarithmic", _LOGARITHMIC)]
