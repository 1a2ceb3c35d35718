"""The Nelder-Mead method. scipy's takes several times longer to import than a whole search takes."""

from collections.abc import Callable, Sequence

Point = list[float]


def descend(
    f: Callable[[Point], float], start: Sequence[float], size: float, tolerance: float, steps: int
) -> tuple[float, Point]:
    """The least value found and its point, once the simplex's values agree or the steps run out.

    >>> round(descend(lambda x: (x[0] - 3) ** 2 + abs(x[1]), [0, 1], 1, 1e-9, 200)[1][0], 2)
    3.0
    """

    def valued(point: Point) -> tuple[float, Point]:
        return f(point), point

    def along(origin: Point, target: Point, share: float) -> tuple[float, Point]:
        return valued([a + share * (b - a) for a, b in zip(origin, target, strict=True)])

    n = len(start)
    corners = [valued([x + size if i == j else x for j, x in enumerate(start)]) for i in range(-1, n)]
    for _ in range(steps):
        corners.sort()
        (least, best), (most, worst) = corners[0], corners[-1]
        if not most - least > tolerance:
            break
        centre = [sum(column) / n for column in zip(*(point for _, point in corners[:-1]), strict=True)]
        trial = along(centre, worst, -1)
        if trial[0] < least:
            trial = min(trial, along(centre, worst, -2))
        elif trial[0] >= corners[-2][0]:
            trial = min(trial, along(centre, worst, -0.5 if trial[0] < most else 0.5))
        if trial[0] < most:
            corners[-1] = trial
        else:
            corners[1:] = [along(best, point, 0.5) for _, point in corners[1:]]
    return min(corners)
