"""The statement in docs/stock-proof.md, written a second time in plain floats. It shares no code."""

from math import inf, log, log1p, sqrt


def schedule_numbers(factors):
    """Summed directly: the peak, and T0, T1, T2, I, I' and R."""
    peak = max(factors)
    a = [factor / peak for factor in factors]
    later = [max(a[t:]) for t in range(len(a))]
    rise = sum(max(0, a[t + 1] - a[t]) for t in range(len(a) - 1))
    return peak, sum(a), sum(later), sum(x * x for x in later), rise, rise + a[0] - a[-1], a[0] + rise


def _noise(x, U, G, stopped):
    def psi(top):
        if not x.B or (x.rho2 == 2 and x.B <= 1):
            return 0
        best = min(top, (x.B * x.rho2 / 2) ** (1 / (2 - x.rho2))) if x.rho2 < 2 else top
        return max(0, x.B * best**x.rho2 - best**2)

    variance = x.A * U**x.rho1 + x.C + psi(G) if stopped else x.A + x.C + psi(inf)
    t1, t2 = (x.delta1**-0.5, (x.delta - x.delta1) ** -0.5) if stopped else (1, 1)
    return sqrt(variance), sqrt(min(variance, getattr(x, "C_coord", inf))), t1, t2


def passive(x, schedule, stopped):
    """D*, S* and F_max. ``x`` holds the constants, the hyperparameters and the certificate's numbers."""
    peak, T0, T1, _, rise, fall, R = schedule
    beta, beta1, c, eps, d = x.beta2, x.beta1, x.c, x.eps, x.d
    kappa, gamma, ell, alpha, L = 1 - beta, 1 - beta1, -log(beta), x.lr * peak, x.L0 + x.Lp
    q = beta1 / beta**1.5
    b, A, k = q / (1 - q), (1 - beta1 * q) / (2 * gamma), sqrt(kappa / gamma)
    P, Lam, E = sqrt(d * gamma / (2 * A * kappa)), L * alpha * max(1, sqrt(kappa) / gamma), x.D / alpha
    G = Lam * b * P + sqrt(2 * Lam * E)
    sigma, sigma0, t1, t2 = _noise(x, G * G / (2 * L), G, stopped)
    s = sigma0 * sqrt(kappa)
    r_bar = sqrt(1 + (1 if beta1 < 0.1 else 0.4073 * log(1 / beta1)) / ell)
    first, top = min(gamma / sqrt(kappa), 1 / x.knee), min(r_bar, 1 / x.knee)
    dip, missed = max(0, 1 - 1 / (x.knee * r_bar)), 0.614 * x.knee**2 / ell
    up, down = rise + dip, fall + min(1, sqrt(kappa) / gamma / x.knee) - (1 - dip)
    largest = G + (10 * t1 * sigma * sqrt(kappa * x.T) if stopped else sigma)
    Xi = d * (T1 * ell + 2 * R * log((1 + largest / (sqrt(d) * eps)) / sqrt(kappa))) / kappa
    N0, N2 = gamma * s / (2 * (1 - s / (c + x.eta * c))), beta1 * s * s / (12 * x.eta * c)
    N1 = max(q * s / 4 + Lam * b * x.rho / 4, gamma * c / 2 + 1.125 * N2)
    N3 = min(4 * (N0 + N1) - 4 * N2, 2 * (N0 + N1 + beta1 * N1))
    zeta = (q * s) ** 2 / (4 * N3)
    K = zeta + Lam * (1 + b * x.rho) / 2
    room = A * c - K - zeta - b * Lam / (2 * x.rho)
    kept = min(1 / (1 + 3 * x.eta), 1 - x.eta - (b * s) ** 2 * (s + 4 * eps) / (16 * c * c * room))
    assert q < 1 and c > s and room > 0 and kept > 0 and x.knee < 1 and x.p == 0
    c_bar, N = eps + c / kept, N0 + max(N1, gamma * K / (1 - q))
    travel = 1.39 * alpha * P * sqrt(L * kappa / 2) / (gamma * (1 - q))
    need = first * x.gap + (top - first) * (sqrt(x.gap) + travel) ** 2 + alpha * N * Xi
    need += alpha * P * (Lam * b * b * P / 2 + (up + down) * b * G + up * P * (c / (2 * gamma) + b * K))
    if stopped:
        spread = gamma * G * sqrt(Xi) + q * sigma * sqrt((gamma * Xi + up * P * P) / (1 - q))
        spread += (2 + q / sqrt(2 * A * gamma)) * sigma * sqrt((E + G * G / c) / (kept * c))
        need += 1.01 * t1 * alpha * (spread + (0.8 * N0 + 1.6 * N2 + 0.4 * N3) * sqrt(d * Xi / kappa))

    def mean_norm(mu, variance):
        nu, lam, j = max(sqrt(variance), c_bar), x.lam, 1 - k * x.lam
        assert j > 0
        near = j * j / (4 * lam) + 3 * k * mu * lam * lam / j
        a = k + lam * mu + max(near, sqrt(mu * kappa) / 2 + 2 * lam * sqrt(mu / gamma))
        size = c_bar + nu + (nu + 2 * up * (t2 * nu + sqrt(mu) * G)) / (kappa * T0)
        return (a * E + G * missed) / T0 + lam * (
            size + (2 * t2 * sigma / sqrt(kappa * T0) if stopped else 0)
        )

    if hasattr(x, "z"):
        assert x.z > s * s
        n = Lam * x.T / L
        Gamma = x.G_sample + x.G_slope * n * P / sqrt(d)
        energy = (ell + 2 * log((1 + Gamma / eps) / sqrt(kappa)) / x.T) / kappa
        G_max = x.G_coord + x.G_slope * n * gamma * sqrt(energy) / (1 - q)
        total = E * (sqrt(G_max**2 + sigma0**2 + x.z) + k * G_max + c_bar)
        total += up * ((sigma0 * G) ** 2 + x.C4 / 4) / x.z
        bound = (total / T0 + kappa * x.C4 / (4 * x.z)) / (1 - s * s / x.z) + G * G * missed / T0
    else:
        bound = mean_norm(1, sigma**2) ** 2
        if getattr(x, "C4", 0) and not stopped:
            tau2 = sqrt(x.C4)
            fourth = mean_norm(1 + 4 * sigma0**2 * sqrt(kappa) / tau2, sigma0**2 + 2 * tau2 * sqrt(kappa))
            bound = min(bound, fourth**2)
    return need, bound, G * G / (2 * L)


def surrogate(x, schedule, stopped):
    """As ``passive``, for routes small-eps and large-eps."""
    peak, T0, T1, T2, rise, _, R = schedule
    beta1, eps, d, D, T = x.beta1, x.eps, x.d, x.D, x.T
    kappa, ell, alpha, b = 1 - x.beta2, -log(x.beta2), x.lr * peak, beta1 / (1 - beta1)
    c, eta = getattr(x, "c", 0), getattr(x, "eta", 0)
    assert beta1 < x.beta2 and eta < 1
    b2, theta, eps_bar, r = sqrt(b * (1 + 2 * b)), sqrt(1 + b), (c + eps) / (1 - eta), (1 - eta) * (c + eps)
    if stopped:
        G, L = x.G, x.L0 + x.Lp * x.G**x.p
        step = min(G / L, 1 / x.Lp) if x.p else G / L
        U, chi, E = step * G - L * step**2 / 2, G / (G + eps), D + (1 + b) * alpha * G * G / eps_bar
        assert D < U
        assert x.p == 0 or x.Lp**2 * min(alpha**2 * d * (1 - beta1) / kappa, 2 * (D - x.gap) / L) < 1
    else:
        assert x.p == 0
        L, U, chi, E = x.L0 + x.Lp, None, 1, D
        G = sqrt(2 * L * D)
    sigma, sigma0, t1, t2 = _noise(x, U, G, stopped)
    W = 2 * t1 * sigma * sqrt((1 + log1p(b)) * alpha * E / r)
    if c:
        q = beta1 / x.beta2
        gamma, Z = (1 - beta1) / (1 - q), 2 * d * log1p(sqrt(T / d) * (G + t1 * sigma) / eps)
        X = Y = alpha * sqrt(gamma * (d * ell * T2 + Z) / kappa)
        W = 2 * W + 2 * t1 * sigma * chi * sqrt(2 * b) * Y
        K = alpha * gamma * (sigma0**2 / (1 - q) + c * c / kappa) * (d * ell * T1 + Z + d * q / (1 - q))
        K /= 4 * eta * (c + eps)
    else:
        o, nu = L * b2 * alpha / eps, t1 * sigma / eps
        assert o < 1
        X0 = nu * alpha * sqrt(((1 - beta1) * T2 + 2 * beta1 * (1 + log(T))) / (1 + beta1))
        H = ((1 + t1 * sigma0 / eps) * sqrt(E / eps) + o * X0 / sqrt(alpha)) / (1 - o)
        X, Y = sqrt(alpha) * H + X0, sqrt(alpha) * H + nu * alpha * sqrt(T2)
        K = (
            t1
            * sigma0
            * sqrt(E / eps)
            * (H + nu * sqrt(alpha * min(T1, (1 + b) * (kappa * T1 + 1 + log(T)))))
        )
    need = x.gap + L * X * (X / 2 + (1 + chi) * b2 * Y) + K + (W if stopped else 0)
    y = D / (alpha * T0)
    R2 = eps_bar + max(sigma, eps_bar / theta) + 2 * theta * y
    R2 += (2 * (1 + rise) * (G + t2 * sigma) / kappa + 2 * theta * G / sqrt(kappa)) / T0
    R2 += 2 * t2 * sigma / sqrt(kappa * T0) if stopped else 0
    half = y * theta * sqrt(kappa) / 2
    M = min(sqrt(y * (eps_bar + G + t2 * sigma)), half + sqrt(half**2 + y * R2))
    return need, (M + G * b * R / T0) ** 2, D
