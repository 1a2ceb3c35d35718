"""The one error that bad input raises, and the wording that it shares."""

import re
from collections.abc import Collection


class InputError(ValueError):
    """Bad input. The message names the parameter, its value and the condition that it breaks."""


def shown(value: object) -> str:
    """A user's value, short and free of control characters."""
    text = "a huge integer" if isinstance(value, int) and value.bit_length() > 4000 else str(value)
    if len(text) > 80:
        text = f"{text[:50]}...{text[-25:]}"
    return text if text.isprintable() and text.strip() else repr(text)


def refuse(name: str, value: object, condition: str) -> InputError:
    """The error to raise when ``name = value`` breaks ``condition``.

    >>> refuse("p", 2, "must be below 2")
    InputError('p = 2: must be below 2')
    """
    return InputError(f"{name} = {shown(value)}: {condition}")


def expect(kind: type, name: str, value: object) -> None:
    """Refuse an argument of the wrong class."""
    if not isinstance(value, kind):
        raise refuse(name, value, f"must be a {kind.__name__}, not a {type(value).__name__}")


def expect_progress(progress: object) -> None:
    """Refuse a ``progress`` argument that cannot be called."""
    if not (progress is None or callable(progress)):
        raise refuse("progress", progress, "must be a function of the work done and the total")


def one_of(kind: str, name: object, known: Collection[str]) -> None:
    """Refuse anything but a name in ``known``."""
    if not (isinstance(name, str) and name in known):
        raise unknown(kind, name, known)


def unknown(kind: str, name: object, known: Collection[str]) -> InputError:
    """The error to raise for a name that is not in ``known``.

    >>> unknown("preset", "smoth", ["smooth", "plateau"])
    InputError('unknown preset smoth: did you mean smooth?')
    >>> unknown("parameter", "beta2", ["beta1", "eps"])
    InputError('unknown parameter beta2: choose from beta1, eps')
    """
    hint = suggestion(shown(name), known) or f"choose from {', '.join(known)}"
    return InputError(f"unknown {kind} {shown(name)}: {hint}")


def suggestion(name: str, known: Collection[str]) -> str:
    """A question that offers what ``name`` misspells, or "" if it may stand for something else.

    Symbols that look alike are different quantities. So digits, short words and the number of words
    must agree, and the case of a letter matters where it is the whole symbol, as in D or Delta.
    """
    typed = _words(name)
    found = [choice for choice in known if "".join(_words(choice)) == "".join(typed)]
    found = found or [choice for choice in known if _misspells(typed, _words(choice))]
    return f"did you mean {' or '.join(dict.fromkeys(found))}?" if found else ""


def _words(name: str) -> list[str]:
    name = name.lstrip("-")
    return re.split(r"[-_ ]+", name if len(name) == 1 or name == "Delta" else name.lower())


def _misspells(typed: list[str], meant: list[str]) -> bool:
    from difflib import SequenceMatcher

    def is_slip(a: str, b: str) -> bool:
        alike = a[:1] == b[:1] and abs(len(a) - len(b)) <= 1 and SequenceMatcher(None, a, b).ratio() >= 0.75
        return alike and min(len(a), len(b)) >= 3 and re.findall(r"\d", a) == re.findall(r"\d", b)

    return len(typed) == len(meant) and all(
        a == b or is_slip(a, b) for a, b in zip(typed, meant, strict=True)
    )
