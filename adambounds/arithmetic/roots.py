"""A search for a root, on balls used as floats with an unbounded exponent."""

from collections.abc import Callable

from flint import arb


def secant(f: Callable[[arb], arb], x0: arb, x1: arb, tolerance: arb) -> arb:
    """An estimate, to be checked by the caller, of a root of ``f``.

    It converges for a monotone convex or concave ``f``, from two points on the steeper side of the root.
    """
    y0, y1 = f(x0).mid(), f(x1).mid()
    for _ in range(200):
        if not abs(x1 - x0) > tolerance or y1 == y0:
            break
        x0, y0, x1 = x1, y1, (x1 - y1 * (x1 - x0) / (y1 - y0)).mid()
        y1 = f(x1).mid()
    return x1
