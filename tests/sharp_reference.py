"""The statement in docs/sharp-proof.md, typed again in mpmath. It shares no formula with the package."""

from types import SimpleNamespace

import mpmath

mp = mpmath.MPContext()
mp.dps = 60
sqrt, log = mp.sqrt, mp.log


def margins(route, numbers, *, first_release=False):
    """The margin of each condition, and the two heights. ``numbers`` maps names to Fractions or floats.

    The statement of the first release had no tilt, no step J.9, and no spare descent on route L.
    """
    numbers = {"tilt": 0, **numbers}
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

    def weight(price):
        return (1 + x.tilt * price) / (1 + x.tilt)

    def energy(price):
        return d * log(1 + mp.e * Q / weight(price) / d / v0)

    b, nu = x.beta1 / (1 - x.beta1), 1 / sqrt(1 - 1 / T) - 1
    q = x.beta1 * (1 + nu)
    gamma, kappa = (1 - x.beta1) / (1 - q), (1 - x.beta1) / sqrt(1 - q * q)
    a0, a1 = sqrt(v0 / mp.e), sqrt(v0 + Q)
    s, Z = a1 / (a1 + eps), energy(mp.e)
    Y, y, u_hat = a * s * sqrt(Z), a * s * sqrt(min(d, Z)), kappa * a * s * sqrt(min(1, Z))
    lag, L, gY = b * kappa * y, x.L0 + x.Lp * Gz**x.p, gamma * Y
    U = Gz**2 / (2 * L) if x.p == 0 or Gz * x.Lp <= L else Gz / x.Lp - L / (2 * x.Lp**2)
    G, rise = Gz + L * lag, Gz * lag + L * lag**2 / 2
    base = x.A * (U + rise) ** x.rho1 + x.C
    var = base + psi(G**2)
    sigma, J = sqrt(var), s * (nu * sqrt(T) * gY + u_hat * Z / 2)
    mu, chi = a / sqrt(T) / (a0 + eps), min(mp.mpf("0.301") / a0, 1 / (a0 + eps)) / sqrt(T)
    S1, rest, c = S + G**2 / T, x.delta - x.delta1, 1 - eta - eta2 - chi * Gz
    k, dearest = min(Gz, sqrt(S1) + L * b * gY / sqrt(T)), mp.e * L / x.L0 if x.p else mp.e
    heaviest, mean_weight = weight(dearest), weight(mp.e - 1 + (mp.e * x.Lp * k**x.p / x.L0 if x.p else 0))
    YL = a * s * sqrt(energy(dearest))

    R = min(J, s * sqrt((nu * gY) ** 2 + mp.mpf("0.2037") * u_hat**2 * Z))
    mean_psi = psi(min(S1, G**2)) if x.rho2 <= 2 else psi(G**2) * min(1, S1 / G**2)
    w2 = (mean_weight * base + heaviest * (mean_psi + sigma * sqrt(S1 / T))) / x.delta1 + G**2 / T
    Q_needed = heaviest * S1 + w2
    if route == "basic":
        N = (chi * sqrt(T) * var / 2 + sigma * sqrt(1 / rest - 1)) ** 2 / eta
        D = x.gap + L * (YL + b * min(J, gY)) ** 2 / 2 + b * Gz * J
        D += mu * (N + (eta + (1 - 2 * eta) ** 2 / 4 / eta2) * (L * b * gY) ** 2)
        Q_needed, top = (sqrt(heaviest * S1) + sqrt(mean_weight * var / x.delta1)) ** 2, D * (a1 + eps)
    elif route == "joint":
        rho = nu + (var + G**2) / (2 * T * a0 * (a0 + eps))
        chi_r, R0 = (1 + nu) * min(mp.mpf("0.385") / a0, 1 / (a0 + eps)) / sqrt(T), min(R, rho * gY)
        E, K = U / c + mu * G**2, chi * sigma * sqrt((base + mean_psi) * T * mu)
        zeta = 2 * q * (1 - x.beta1) / (1 - q * q)
        W = min(gY**2, (kappa * Y) ** 2 + zeta * gY * sqrt(mu) * ((1 + 2 * chi * G) * sqrt(E) + 2 * K))
        c1 = b * rho * sqrt(T) * k + b * L * sqrt(mu) * K
        c2 = mu * (L * b) ** 2 / 4 / eta2
        D0 = x.gap + L * (YL + b * R0) ** 2 / 2 + K**2 / 4 / eta + c1 * sqrt(W) + c2 * W
        first = sigma * (sqrt(mu) * (sqrt(E) + sqrt(mu) * L * b * gY) + b * chi_r * Gz * gY)  # J.7
        second = (c1 / 2 / sqrt(W) + c2) * zeta * mu * sigma * gY  # J.4
        third = L * b * (YL + b * (R + R0) / 2) * chi_r * sigma * gY  # J.3
        excess, theta = (first + second + third) / sqrt(rest), w2 / a1 / (a1 + eps)
        phi = 0 if first_release else L * (a * s) ** 2 * w2 / 2 / (heaviest * v0 / mp.e + Q / d)
        D = D0 + (min(excess, excess**2 / 4 / phi) if phi else excess)
        top = (D0 + min(excess, excess**2 / (2 * theta * D0 + 4 * phi / (1 + theta)))) * (a1 + eps)
    else:
        c, ell, denominator = 1 - eta - eta2, log(2 / rest), sqrt(a1**2 + (var + G**2) / T) + eps
        H, H1 = min(a * sigma, mu * var), min(a * sigma * sqrt(d), mu * var)
        V, X = a * sqrt(d * (var + G**2)), H * Z
        if not first_release:
            kept, r = c * a / sqrt(T) / denominator, min(sqrt(var + G**2), mp.mpf("2.415") * sigma)
            X = (1 - c) * min(X, 2 * a * sigma * d * log(1 + 2 * sigma / sqrt(T) / a0)) + kept * var * Z
            V, H1 = (1 - c) * a * sqrt(d) * r + kept * r**2, (1 - c) * H1 + kept * var
        N = ell * (V / 2 / eta + 2 * a * G * sqrt(d) / 3) + mp.mpf("0.791") * (X + H1 * ell) / eta2
        D = x.gap + L * (YL + b * R) ** 2 / 2 + b * Gz * J + L * b * gY * Y + N
        top = D * denominator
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
