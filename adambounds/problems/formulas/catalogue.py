"""Objectives that have a name."""

CATALOGUE = {
    "quadratic": "x**2/2",
    "quartic": "x**4/4",
    "cosh": "cosh(x) - 1",
    "exponential": "exp(x)",
    "bounded": "x**2/(1 + x**2)",
}
