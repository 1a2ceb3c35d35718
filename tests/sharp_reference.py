"""The statement in docs/sharp-proof.md, typed again in mpmath. It shares no formula with the package."""

from types import SimpleNamespace

import mpmath

mp = mpmath.MPContext()
mp.dps = 60
sqrt, log = mp.sqrt, mp.log


def margins(route, numbers):
    """The margin of each condition, and the two heights. ``numbers`` maps names to Fractions or floats."""
    x = SimpleNamespace(**{name: mp.convert(value) for name, value in numbers.items()})
    T, d, v0, eps, a, Gz, Q, S, eta, eta2 = (
        getattr(x, name)
        for name in ("T", "d", "v_init", "eps", "alpha_bar", "G_z", "Q", "S", "eta", "eta_prime")
    )

    def psi(y):
        candidates = [mp.zero, sqrt(y)]
        if 0 < x.rho2 < 2 and x.B:
            candidates.append(min(sqrt(y), (x.B * x.rho2 / 2) ** (1 / (2 - x.rho2))))
        return max(x.B * z**x.rho2 - z**2 for z in candidates)

    b, nu = x.beta1 / (1 - x.beta1), 1 / sqrt(1 - 1 / T) - 1
    q = x.beta1 * (1 + nu)
    gamma, kappa = (1 - x.beta1) / (1 - q), (1 - x.beta1) / sqrt(1 - q * q)
    a0, a1 = sqrt(v0 / mp.e), sqrt(v0 + Q)
    s, Z = a1 / (a1 + eps), d * log(1 + mp.e * Q / d / v0)
    Y, y, u_hat = a * s * sqrt(Z), a * s * sqrt(min(d, Z)), kappa * a * s * sqrt(min(1, Z))
    lag, L, gY = b * kappa * y, x.L0 + x.Lp * Gz**x.p, gamma * Y
    U = Gz**2 / (2 * L) if x.p == 0 or Gz * x.Lp <= L else Gz / x.Lp - L / (2 * x.Lp**2)
    G, rise = Gz + L * lag, Gz * lag + L * lag**2 / 2
    base = x.A * (U + rise) ** x.rho1 + x.C
    var = base + psi(G**2)
    sigma, J = sqrt(var), s * (nu * sqrt(T) * gY + u_hat * Z / 2)
    mu, chi = a / sqrt(T) / (a0 + eps), min(mp.mpf("0.301") / a0, 1 / (a0 + eps)) / sqrt(T)
    S1, rest, c = S + G**2 / T, x.delta - x.delta1, 1 - eta - eta2 - chi * Gz

    R = min(J, s * sqrt((nu * gY) ** 2 + mp.mpf("0.2037") * u_hat**2 * Z))
    mean_var = base + (psi(min(S1, G**2)) if x.rho2 <= 2 else psi(G**2) * min(1, S1 / G**2))
    w2 = (mean_var + sigma * sqrt(S1 / T)) / x.delta1 + G**2 / T
    Q_needed = S1 + w2
    if route == "basic":
        N = (chi * sqrt(T) * var / 2 + sigma * sqrt(1 / rest - 1)) ** 2 / eta
        D = x.gap + L * (Y + b * min(J, gY)) ** 2 / 2 + b * Gz * J
        D += mu * (N + (eta + (1 - 2 * eta) ** 2 / 4 / eta2) * (L * b * gY) ** 2)
        Q_needed, top = (sqrt(S1) + sigma / sqrt(x.delta1)) ** 2, D * (a1 + eps)
    elif route == "joint":
        rho = nu + (var + G**2) / (2 * T * a0 * (a0 + eps))
        chi_r, R0 = (1 + nu) * min(mp.mpf("0.385") / a0, 1 / (a0 + eps)) / sqrt(T), min(R, rho * gY)
        E, K = U / c + mu * G**2, chi * sigma * sqrt(mean_var * T * mu)
        zeta = 2 * q * (1 - x.beta1) / (1 - q * q)
        W = min(gY**2, (kappa * Y) ** 2 + zeta * gY * sqrt(mu) * ((1 + 2 * chi * G) * sqrt(E) + 2 * K))
        c1 = b * rho * min(sqrt(T) * Gz, sqrt(T * S1) + L * b * gY) + b * L * sqrt(mu) * K
        c2 = mu * (L * b) ** 2 / 4 / eta2
        D0 = x.gap + L * (Y + b * R0) ** 2 / 2 + K**2 / 4 / eta + c1 * sqrt(W) + c2 * W
        first = sigma * (sqrt(mu) * (sqrt(E) + sqrt(mu) * L * b * gY) + b * chi_r * Gz * gY)  # J.7
        second = (c1 / 2 / sqrt(W) + c2) * zeta * mu * sigma * gY  # J.4
        third = L * b * (Y + b * (R + R0) / 2) * chi_r * sigma * gY  # J.3
        excess, theta = (first + second + third) / sqrt(rest), w2 / a1 / (a1 + eps)
        D, top = D0 + excess, (D0 + min(excess, excess**2 / (2 * theta * D0))) * (a1 + eps)
    else:
        c, ell = 1 - eta - eta2, log(2 / rest)
        H, H1 = min(a * sigma, mu * var), min(a * sigma * sqrt(d), mu * var)
        V = a * sqrt(d * (var + G**2))
        N = ell * (V / 2 / eta + 2 * a * G * sqrt(d) / 3) + mp.mpf("0.791") * (H * Z + H1 * ell) / eta2
        D = x.gap + L * (Y + b * R) ** 2 / 2 + b * Gz * J + L * b * gY * Y + N
        top = D * (sqrt(a1**2 + (var + G**2) / T) + eps)
    return {
        "confidence": rest,
        "momentum": 1 - q,
        "descent": c,
        "locality": 1 - x.Lp * (y + lag) if x.p else mp.one,
        "height": U - D,
        "energy": Q - Q_needed,
        "average": S - top / (c * a * sqrt(T)),
        "D": D,
        "D_theta": D + rise,
    }
