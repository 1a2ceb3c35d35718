"""Twenty true lemmas from analyses of Adam, each with a false twin, checked with default options.

    python benchmarks/lemmas.py [NAME]...

They were written from docs/audit.md alone, so do not tune the search to them. The status is 1 if a true
lemma is refuted or undecided, or if more than one twin is not refuted.
"""

import sys
import time
from dataclasses import dataclass, replace

import adambounds as ab


@dataclass(frozen=True)
class Lemma:
    inequality: str
    assume: str
    optimiser: str | None = None


def pair(lemma: Lemma, **broken: str) -> tuple[Lemma, Lemma]:
    """A lemma, and the twin that differs from it in the given fields."""
    return lemma, replace(lemma, **broken)


# Above each pair: the lemma's proof, then an input at which the twin is false.
PAIRS = {
    # Expand (c a - b)^2 >= 0.
    # Without 1/c: a = 2, b = 1, c = 1/2.
    "young": pair(
        Lemma("a*b <= c*a^2/2 + b^2/(2*c)", "c > 0"),
        inequality="a*b <= c*a^2/2 + b^2/2",
    ),
    # 1/sqrt is convex, so it lies above its tangent at a.
    # Without 1/sqrt(a): a = b = 1/4.
    "inverse-root": pair(
        Lemma("1/sqrt(a) - 1/sqrt(a + b) <= b/(2*a*sqrt(a))", "a > 0; b >= 0"),
        inequality="1/sqrt(a) - 1/sqrt(a + b) <= b/(2*a)",
    ),
    # b sqrt(x) <= (b^2 + x)/2.
    # Without the 2: x = 4, a = 2, b = 1.
    "self-bounding": pair(
        Lemma("x <= 2*a + b^2", "x >= 0; a >= 0; b >= 0; x <= a + b*sqrt(x)"),
        inequality="x <= a + b^2",
    ),
    # Each term is at most the increase of log(1 + running(g^2)), and running(g^2) <= t.
    # With a constant for log t: g = 1, t = 34,000.
    "adagrad-log": pair(
        Lemma("running(g^2/(1 + running(g^2))) <= log(1 + t)", "abs(g) <= 1"),
        inequality="running(g^2/(1 + running(g^2))) <= 10",
    ),
    # The denominator is at least sqrt(running(a)), so each term is at most twice that root's increase.
    # Without a <= c: c = 1, a = 9, t = 1.
    "adagrad-delayed": pair(
        Lemma(
            "running(a_t/sqrt(c + previous(running(a_t)))) <= 2*sqrt(running(a_t))", "c > 0; 0 <= a_t <= c"
        ),
        assume="c > 0; a_t >= 0",
    ),
    # Cauchy-Schwarz between running(b^t) <= 1/(1 - b) and running(t b^t) <= 1/(1 - b)^2.
    # With a constant for 1/sqrt(1 - b): b = 0.9999, t = 30,000.
    "geometric-root": pair(
        Lemma("running(b^t*sqrt(t)) <= 1/(1 - b)^(3/2)", "0 < b < 1"),
        inequality="running(b^t*sqrt(t)) <= 50/(1 - b)",
    ),
    # By parts, the left side is the sum of D_{s-1} (w_s - w_{s-1}), less w_t D_t.
    # Without a rising w: R = D0 = 1, D = (0, 0), w = (2, 1).
    "abel": pair(
        Lemma(
            "running(w_t*(previous(D_t, D0) - D_t)) <= R*w_t",
            "0 <= D_t <= R; 0 <= D0 <= R; w_t >= previous(w_t)",
        ),
        assume="0 <= D_t <= R; 0 <= D0 <= R; w_t >= 0",
    ),
    # Cauchy-Schwarz reduces it to b1 = 0, where a term is at most the increase of the log, less log(b2).
    # Without the term in t: a = c = 1, b1 = 0.1, b2 = 0.5, t = 10.
    "adam-log": pair(
        Lemma(
            "running(discounted(a_t, b1)^2/(c + discounted(a_t^2, b2)))"
            " <= (log(1 + discounted(a_t^2, b2)/c) - t*log(b2))/((1 - b1)*(1 - b1/b2))",
            "0 < b1 < b2 < 1; c > 0",
        ),
        inequality="running(discounted(a_t, b1)^2/(c + discounted(a_t^2, b2)))"
        " <= log(1 + discounted(a_t^2, b2)/c)/((1 - b1)*(1 - b1/b2))",
    ),
    # Cauchy-Schwarz with weights beta2^k leaves a geometric sum of ratio beta1^2/beta2.
    # With a constant for that sum: beta1^2/beta2 = 0.999, g_t = (beta2/beta1)^t, beta1 = 0.9, t = 200.
    "m-over-root-v": pair(
        Lemma("abs(m) <= (1 - beta1)*sqrt(v/((1 - beta2)*(1 - beta1^2/beta2)))", "beta1^2 < beta2", "adam"),
        inequality="abs(m) <= 10*(1 - beta1)*sqrt(v/(1 - beta2))",
    ),
    # Jensen gives m^2 <= (1 - beta1) discounted(g^2, beta1), which rises with the discount.
    # Without beta1 <= beta2: beta1 = 0.9, beta2 = 0.1, g = 1, t = 10.
    "ordered-betas": pair(
        Lemma("(1 - beta2)*m^2 <= (1 - beta1)*v", "weight_decay = 0; beta1 <= beta2", "adam"),
        assume="weight_decay = 0",
    ),
    # Jensen, as m_hat and v_hat average with the same weights.
    # With a constant for the correction: beta2 = 0.9999, t = 1.
    "corrected-jensen": pair(
        Lemma("m_hat^2 <= v/(1 - beta2^t)", "beta1 = beta2", "adam"),
        inequality="m_hat^2 <= 1000*v",
    ),
    # Bernoulli: b^-t >= (2 - b)^t >= 1 + t (1 - b).
    # With a constant for 1/(1 - b): b = 0.999, t = 1.
    "correction-size": pair(
        Lemma("1/(1 - b^t) <= 1 + 1/(t*(1 - b))", "0 < b < 1"),
        inequality="1/(1 - b^t) <= 1 + 100/t",
    ),
    # 1 - b^t >= t (1 - b) b^((t - 1)/2) by AM-GM, so the sum is at most -log(1 - sqrt(b))/(1 - b).
    # With a constant for the logarithm: b = 0.9999, t = 10,000.
    "correction-sum": pair(
        Lemma("running(b^t/(1 - b^t)) <= log(2/(1 - b))/(1 - b)", "0 < b < 1"),
        inequality="running(b^t/(1 - b^t)) <= 8/(1 - b)",
    ),
    # v_max never falls, so the sum telescopes.
    # Without the maximum: beta2 = 0.01, eps = 1, g = (100, 0, 0, 0).
    "amsgrad-telescope": pair(
        Lemma(
            "running(abs(1/(sqrt(v_max_prev) + eps) - 1/(sqrt(v_max) + eps))) <= 1/eps", "eps > 0", "amsgrad"
        ),
        inequality="running(abs(1/(sqrt(v_prev) + eps) - 1/(sqrt(v) + eps))) <= 1/eps",
    ),
    # v_max >= (1 - beta2) g^2, then Cauchy-Schwarz and running(1/t) <= 1 + log t.
    # Without log t: beta2 = 0.01, g = 1, t = 2.
    "amsgrad-regret": pair(
        Lemma(
            "running(g^2/sqrt(t*v_max)) <= sqrt((1 + log(t))*running(g^2)/(1 - beta2))",
            "weight_decay = 0",
            "amsgrad",
        ),
        inequality="running(g^2/sqrt(t*v_max)) <= sqrt(running(g^2)/(1 - beta2))",
    ),
    # Young's inequality for the convolution of g with momentum^k.
    # Without one 1/(1 - momentum): momentum = 1/2, g = 1, t = 3.
    "momentum-energy": pair(
        Lemma("running(m^2) <= running(g^2)/(1 - momentum)^2", "momentum < 1", "sgd"),
        inequality="running(m^2) <= running(g^2)/(1 - momentum)",
    ),
    # The triangle inequality and a geometric sum.
    # With a constant for 1/(1 - momentum): momentum = 0.9999, g = G, t = 1,100.
    "momentum-step": pair(
        Lemma("norm(theta_next - theta) <= lr*G/(1 - momentum)", "norm(g) <= G", "sgd"),
        inequality="norm(theta_next - theta) <= 1000*lr*G",
    ),
    # v >= (1 - beta2) g^2 in each coordinate.
    # With a constant for sqrt(d): d = 2,600, g = 1, eps = 1e-8, t = 1.
    "rmsprop-step": pair(
        Lemma("norm(theta_next - theta) <= lr*sqrt(d/(1 - beta2))", "eps > 0", "rmsprop"),
        inequality="norm(theta_next - theta) <= 50*lr/sqrt(1 - beta2)",
    ),
    # Cauchy-Schwarz over the coordinates.
    # Without sqrt(d): d = 2, g = 1, t = 1.
    "adagrad-trace": pair(
        Lemma("total(sqrt(running(g^2))) <= G*sqrt(d*t)", "norm(g) <= G"),
        inequality="total(sqrt(running(g^2))) <= G*sqrt(t)",
    ),
    # By induction from 0: a step scales theta by 1 - lr weight_decay and adds at most lr/sqrt(1 - beta2).
    # Without lr weight_decay <= 1: lr = 3, weight_decay = 1, beta2 = 1/2, g = 1, eps = 1e-8, t = 1.
    "adamw-bounded": pair(
        Lemma(
            "weight_decay*abs(theta_next) <= 1/sqrt(1 - beta2)", "beta1 = 0; lr*weight_decay <= 1", "adamw"
        ),
        assume="beta1 = 0",
    ),
}


def check(label: str, lemma: Lemma) -> tuple[str, float]:
    """Print and return the lemma's status and the CPU seconds that it took."""
    start = time.process_time()
    audit = ab.verify(inequality=lemma.inequality, assume=lemma.assume, optimiser=lemma.optimiser)
    status, seconds = audit["inequality1"].status.value, time.process_time() - start
    print(f"{label:<24} {status:<24} {seconds:5.1f} s", flush=True)
    return status, seconds


def main(names: list[str]) -> int:
    if unknown := sorted(set(names) - set(PAIRS)):
        sys.exit(f"no lemma is called {', '.join(unknown)}; choose from {', '.join(PAIRS)}")
    chosen = names or list(PAIRS)
    passed, caught, slowest = 0, 0, 0.0
    for name in chosen:
        lemma, twin = PAIRS[name]
        status, seconds = check(name, lemma)
        twin_status, twin_seconds = check(f"{name} twin", twin)
        if status in ("proved", "no counterexample found"):
            passed += 1
        if twin_status == "refuted":
            caught += 1
        slowest = max(slowest, seconds, twin_seconds)
    print(f"true lemmas passed: {passed} of {len(chosen)}; twins refuted: {caught} of {len(chosen)}")
    print(f"slowest: {slowest:.1f} CPU seconds")
    return 0 if passed == len(chosen) and caught >= len(chosen) - 1 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
