"""Mistakes on the command line itself, each put in one line."""

import re

from cyclopts import CycloptsError, MissingArgumentError, UnknownOptionError, UnusedCliTokensError

from adambounds.errors import shown, suggestion

ONE_VALUE = "a flag takes one value, so repeat the flag or use commas"
_SYNONYMS = {"--betas": ("--beta1", "--beta2"), "--steps": ("--T",)}


def has_value(type_: object, value: object) -> None:
    """An unset shell variable must not select a default, and a flag must not swallow the next one."""
    for text in value if isinstance(value, list | tuple) else [value]:
        if isinstance(text, str) and (not text.strip() or text.startswith("--")):
            raise ValueError("The value is missing.")


def worded(error: CycloptsError) -> str:
    """The parser's message, or a better one where it would mislead."""
    command = " ".join(["adambounds", *(error.command_chain or ())])
    if isinstance(error, UnknownOptionError):
        flag = (error.token.keyword or error.token.value).partition("=")[0]
        flags = [name for known in error.argument_collection for name in known.names if name.startswith("-")]
        ours = [name for name in _SYNONYMS.get(flag, ()) if name in flags]
        hint = f"use {' and '.join(ours)}" if ours else suggestion(flag, flags) or f"see {command} --help"
        return f"unknown flag {shown(flag)}: {hint}"
    if isinstance(error, MissingArgumentError) and error.argument:
        purpose = f" {error.argument.parameter.help}" if error.argument.parameter.help else ""
        return f"{error.keyword or error.argument.name} needs a value.{purpose}"
    if isinstance(error, UnusedCliTokensError):
        return f"unexpected {shown(' '.join(error.unused_tokens or ()))}: {ONE_VALUE}"
    # The parser's own guess goes by likeness alone, and would offer adam for nadam.
    guess = re.search(r'"([^"]*)"[^"]*? Did you mean "([^"]*)"\?', message := str(error))
    if guess and suggestion(guess[1], [guess[2]]):
        return message
    return re.sub(r" Did you mean [^?]*\?", "", message)
