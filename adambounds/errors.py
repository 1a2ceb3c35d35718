"""The one error that bad input raises, and the wording that it shares."""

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


def unknown(kind: str, name: object, known: Collection[str]) -> InputError:
    """The error to raise for a name that is not in ``known``, with the nearest one that is.

    >>> unknown("preset", "smoth", ["smooth", "plateau"])
    InputError('unknown preset smoth: did you mean smooth?')
    """
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in known}
    nearest = get_close_matches(shown(name).lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f"did you mean {by_lower_case[nearest[0]]}?" if nearest else f"choose from {', '.join(known)}"
    return InputError(f"unknown {kind} {shown(name)}: {hint}")
