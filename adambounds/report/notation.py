"""Find the mathematics in plain text, and set it in LaTeX that matplotlib reads too.

Only the tokens listed here become mathematics, so a user's text cannot bring in a command.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from string import digits

_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi"
_CAPITALS = "Gamma Delta Theta Lambda Sigma Phi Psi Omega"
GREEK = f"{_GREEK} {_CAPITALS}".split()
_LETTERS = {name: f"\\{name} " for name in (*GREEK, "ell")} | {"eps": r"\epsilon ", "lam": r"\lambda "}
_ACCENTS = {"bar": r"\bar{%s}", "tilde": r"\tilde{%s}", "hat": r"\hat{%s}", "prime": "%s'"}
_FUNCTIONS = ["log", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "max", "min", "sqrt", "abs"]
_OPERATORS = {"<=": r"\leq ", ">=": r"\geq ", "==": "=", "!=": r"\neq ", "*": r"\cdot "}
_OPERATORS |= {sign: sign for sign in "=<>+-/"}
_POWER = ("^", "**")
_TOKENS = {
    **_OPERATORS,
    **{name: f"\\{name} " for name in _FUNCTIONS},
    **{sign: sign for sign in "()[]'"},
    "abs": r"\mathrm{abs}",
    "log10": r"\log_{10}",
    "grad": r"\nabla ",
    "grad_norm": r"\|\nabla f(\theta_1)\|",
    "sum_{t<T}": r"\sum_{t<T}",
    "sum_{t<=T}": r"\sum_{t\leq T}",
    "lr_t": r"\mathrm{lr}_t",
    "sum_t": r"\sum_t ",
    "sum_i": r"\sum_i ",
    "f*": "f^*",
    "Lp": "L_p",
    "sigma2": r"\sigma^2",
    "|": r"\|",
    ",": ",",
    " ": r"\,",
}
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]?\d{1,20})?"
_TOKEN = re.compile(rf"sum_{{t<=?T}}|f\*(?![\w(*])|{_NUMBER}|[A-Za-z]\w*|[<>=!]=|\*\*|.", re.ASCII)
_SYMBOL = re.compile(rf"({'|'.join(_LETTERS)}|[A-Za-z])(?:(\d{{1,2}})|_([A-Za-z0-9]{{1,8}}))?")
_NAME = re.compile(r"[A-Za-z]\w{1,15}", re.ASCII)
_PUNCTUATION = re.compile(
    r"((?:[.,;:]+|(?<=\))-[a-z]{6,})(?: |$)| $)"
)  # also the end of (1 - delta)-quantile
_PLAIN = re.compile(r"\(\w{1,3}\)|[aAI]|max|min|log|[()\[\]|,']*")  # such as (17): prose, if it stands alone
LONG = 16
"""A longer numeral or word may be broken across lines."""


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    r"""The text in order, each piece with whether it is now LaTeX for math mode.

    >>> [piece for piece, is_math in pieces("if beta1 = 1e-3, stop") if is_math]
    ['\\beta_{1}=10^{-3}']
    """
    words = text.split(" ")
    sure = [
        _is_mathematics(word, words[max(i - 1, 0) : i] + words[i + 1 : i + 2]) for i, word in enumerate(words)
    ]
    spaced = [f"{word} " for word in words[:-1]] + words[-1:]
    for is_math, group in groupby(zip(sure, spaced, strict=True), lambda pair: pair[0]):
        run = "".join(word for _, word in group)
        yield from _clauses(run) if is_math else [(run, False)]


def _is_mathematics(word: str, beside: list[str]) -> bool:
    """A name such as gap counts only inside a formula."""
    if word in ("-", "*", "/"):  # or else a dash or a star
        return len(beside) == 2
    word = _PUNCTUATION.sub("", word)
    is_operand = any(other in _OPERATORS and other not in "-*/" for other in beside)
    if _PLAIN.fullmatch(word) and not is_operand:
        return word == "A" and not beside
    tokens = _TOKEN.findall(word)
    names = [t for t in tokens if not (t in _TOKENS or t in _POWER or t[0] in digits or _SYMBOL.fullmatch(t))]
    in_formula = is_operand or re.search(r"[=^]|\w[(*]\w.*[-+*/]|/\w+\(", word)
    return 0 < len(tokens) < 200 and all(in_formula and _NAME.fullmatch(name) for name in names)


def _clauses(run: str) -> Iterator[tuple[str, bool]]:
    """A run of mathematical words, with the punctuation between them left as text."""
    for index, part in enumerate(_PUNCTUATION.split(run)):
        try:
            yield (part, False) if index % 2 or not part else (_typeset(_tokens(part)), True)
        except ValueError:
            yield part, False


def _tokens(formula: str) -> list[str]:
    tight = re.sub(r" ?([<>=!]=|[-+=<>/]) ?| (\*) ", r"\1\2", formula)
    return _TOKEN.findall(tight)


def _typeset(tokens: list[str]) -> str:
    """Uses up ``tokens``. Raises ValueError if a power or a root lacks its argument."""
    done: list[str] = []
    while tokens:
        token = tokens.pop(0)
        if token in _POWER:
            base = done.pop() if done else "{}"
            done.append(
                f"{{{base}}}^{{{_argument(tokens)}}}" if "^" in base else f"{base}^{{{_argument(tokens)}}}"
            )
        elif token == "sqrt":
            done.append(rf"\sqrt{{{_argument(tokens)}}}")
        elif token == "'":
            done.append("{}'")
        elif token[0].isdigit():
            number = _number(token)
            binds = done[-1:] == ["/"] or tokens[:1] in (["^"], ["**"])
            done.append(f"({number})" if binds and "e" in token else number)
        else:
            done.append(_TOKENS.get(token) or _symbol(token))
    return re.sub(r" (?![A-Za-z])", "", "".join(done).replace(r"\nabla \,", r"\nabla "))


def _argument(tokens: list[str]) -> str:
    """Take an exponent, or what is under a root, off the front. One too long to fit a line is refused."""
    depths = accumulate((token == "(") - (token == ")") for token in tokens)
    ends = [end for end, depth in enumerate(depths, 1) if depth == 0]
    goes_on = ("-", *_POWER, *_FUNCTIONS)
    ends = [
        end for end in ends if tokens[end - 1] not in goes_on and tokens[end : end + 1] not in (["^"], ["**"])
    ]
    if not ends or len("".join(tokens[: ends[0]])) > 2 * LONG:
        raise ValueError
    taken = [tokens.pop(0) for _ in range(ends[0])]
    is_bracketed = taken[0] == "(" and all(accumulate((t == "(") - (t == ")") for t in taken[:-1]))
    return _typeset(taken[1:-1] if is_bracketed else taken)


def _number(numeral: str) -> str:
    mantissa, _, exponent = numeral.replace(",", "{,}").partition("e")
    if not exponent:
        return mantissa
    power = f"10^{{{int(exponent)}}}"
    return power if mantissa == "1" else rf"{mantissa}{{\times}}{power}"


def _symbol(name: str) -> str:
    parts = _SYMBOL.fullmatch(name)
    if parts is None:
        return r"\mathrm{" + name.replace("_", r"\_") + "}"
    letter, index = _LETTERS.get(parts[1], parts[1]), parts[2] or parts[3]
    if index in _ACCENTS:
        return _ACCENTS[index] % letter
    if not index:
        return letter
    if len(index) > 1 and not index.isdigit():
        index = _LETTERS.get(index, rf"\mathrm{{{index}}}")
    return f"{letter}_{{{index}}}"
