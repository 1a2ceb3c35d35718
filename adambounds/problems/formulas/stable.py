"""Rewriting a formula so that neither it nor its derivatives overflow where they are of ordinary size.

Every step is an identity on the real line. It finds softplus, sigmoid and log cosh, however they are typed.
"""

from collections.abc import Callable

import sympy
from sympy import Expr, cosh, exp, log

from adambounds.problems.formulas.symbolic import constant_factor, program, summands, with_operands

_MAX_POWER = 4  # of a sigmoid that takes in an exponential


class _Special(sympy.Function):
    """A function that every backend has under the name of its class."""

    is_real = True
    plain: Callable[[Expr], Expr]  # the same function in sympy's own terms
    slope: Callable[[Expr], Expr]

    def fdiff(self, argindex: int = 1) -> Expr:
        return self.slope(*self.args)

    def _eval_evalf(self, bits: int) -> Expr:
        return self.plain(*self.args)._eval_evalf(bits)


class softplus(_Special):
    plain = staticmethod(lambda u: log(1 + exp(u)))
    slope = staticmethod(lambda u: sigmoid(u))


class sigmoid(_Special):
    plain = staticmethod(lambda u: 1 / (1 + exp(-u)))
    slope = staticmethod(lambda u: sech(u / 2) ** 2 / 4)


class logcosh(_Special):
    plain = staticmethod(lambda u: log(cosh(u)))
    slope = staticmethod(lambda u: tanh(u))


class tanh(_Special):
    plain = staticmethod(sympy.tanh)
    slope = staticmethod(lambda u: sech(u) ** 2)  # sympy's 1 - tanh**2 cancels


class sech(_Special):
    plain = staticmethod(lambda u: 1 / cosh(u))
    slope = staticmethod(lambda u: -sech(u) * tanh(u))


def stable(formula: Expr) -> Expr:
    """The same function, in its stable form.

    >>> x = sympy.Symbol("x", real=True)
    >>> stable(-log(1 - 1 / (1 + exp(-x)))), stable(log((exp(x) + exp(-x)) / 2))
    (softplus(x), logcosh(x))
    """
    formula = with_operands(formula, [stable(part) for part in formula.args])
    if formula.func is sympy.tanh:
        return tanh(*formula.args)
    if formula.func is log and formula.has(exp, cosh, sigmoid, sech):
        return _logarithm(*formula.args)
    if formula.is_Pow:
        return _power(formula)
    if formula.is_Mul and formula.has(exp):
        return _product(formula)
    if formula.is_Add and formula.has(softplus, sigmoid, tanh):
        return _sum(formula)
    return formula


def _logarithm(argument: Expr) -> Expr:
    exponents = {factor: _exponent(factor) for factor in sympy.Mul.make_args(argument)}
    others = [factor for factor, exponent in exponents.items() if exponent is None]
    return sympy.Add(*(u for u in exponents.values() if u is not None), log(sympy.Mul(*others)))


def _exponent(formula: Expr) -> Expr | None:
    """A stable u with formula = exp(u), if the formula is built from exponentials and positive constants."""
    if formula.func is exp:
        return formula.args[0]
    if formula.func is sigmoid:
        return -softplus(-formula.args[0])
    if formula.func is cosh:
        return logcosh(*formula.args)
    if formula.func is sech:
        return -logcosh(*formula.args)
    if formula.is_number and not formula.has(exp, cosh):
        return log(formula) if formula.is_positive else None
    if formula.is_Pow:
        base = _exponent(formula.base)
        return None if base is None else formula.exp * base
    if formula.is_Mul or (formula.is_Add and formula.has(exp, cosh)):
        parts = [_exponent(part) for part in formula.args]
        if None not in parts:
            return sympy.Add(*parts) if formula.is_Mul else _log_sum_exp(parts)
    return None


def _log_sum_exp(exponents: list[Expr]) -> Expr:
    """By halves, and about the shorter of the two, since that one is written twice."""
    if len(exponents) == 1:
        return exponents[0]
    middle = len(exponents) // 2
    halves = _log_sum_exp(exponents[:middle]), _log_sum_exp(exponents[middle:])
    a, b = sorted(halves, key=lambda u: (not u.is_number, program(u).size))
    if (a + b).is_number and not a.is_number:
        half = (a - b) / 2
        return (a + b) / 2 + log(2) + logcosh(-half if half.could_extract_minus_sign() else half)
    return a + softplus(b - a)


def _power(power: Expr) -> Expr:
    base, exponent = power.args
    if base.is_number and base.is_positive and not exponent.is_number:
        return exp(exponent * log(base))
    if not (exponent.is_Rational and exponent < 0):
        return power
    if base.func is cosh:
        return sech(*base.args) ** -exponent
    constant, rest = base.as_independent(*base.free_symbols, as_Add=True)
    scale, growing = constant_factor(rest)
    if growing.func is exp and constant.is_positive and scale.is_positive:
        return (sigmoid(log(constant / scale) - growing.args[0]) / constant) ** -exponent
    return power


def _product(product: Expr) -> Expr:
    """Exponentials are merged, and exp(-v) sigmoid(v) is sigmoid(-v)."""
    exponentials, others = sympy.sift(product.args, lambda factor: factor.func is exp, binary=True)
    rest, u = sympy.Mul(*others), sympy.Add(*(factor.args[0] for factor in exponentials))
    for base, power in (factor.as_base_exp() for factor in others):
        if base.func is sigmoid and power.is_Integer and not u.is_number:
            (v,) = base.args
            for n in range(1, min(power, _MAX_POWER) + 1):
                if (u + n * v).is_number:
                    return rest * (sigmoid(-v) / base) ** n * exp(u + n * v)
    return rest * exp(u)


def _sum(total: Expr) -> Expr:
    """Terms that cancel far out are merged: softplus(u) - u is softplus(-u), and 1 - sigmoid(u) likewise."""
    terms = set(total.args)
    for term in total.args:
        scale, function = constant_factor(term)
        for shift, reflected in _reflections(function):
            cancelled = list(summands(-scale * shift))
            if term in terms and terms.issuperset(cancelled) and term not in cancelled:
                terms -= {term, *cancelled}
                total += scale * reflected - term - sympy.Add(*cancelled)
    return total


def _reflections(function: Expr) -> list[tuple[Expr | int, Expr]]:
    """Pairs that add up to the function."""
    match function:
        case softplus(args=(u,)):
            return [(u, softplus(-u))]
        case sigmoid(args=(u,)):
            return [(1, -sigmoid(-u))]
        case tanh(args=(u,)):
            return [(-1, 2 * sigmoid(2 * u)), (1, -2 * sigmoid(-2 * u))]
    return []
