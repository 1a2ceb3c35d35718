"""Reading and writing files whole."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from adambounds.errors import refuse

PathLike = str | os.PathLike[str]
_PIECE = 2**20  # characters


def expect_path(name: str, path: object) -> None:
    """Refuse what is no file name. ``open`` would take a number for a file that is already open."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise refuse(name, path, "must be the name of a file")


def read_text(path: PathLike, limit: int) -> str:
    """The text of a UTF-8 file of at most ``limit`` characters."""
    expect_path("file", path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            # One read(limit + 1) would reserve that much memory, however small the file.
            pieces = iter(lambda: file.read(_PIECE), "")
            text = "".join(islice(pieces, limit // _PIECE + 1))
    except OSError as error:
        raise refuse("file", path, f"cannot be read ({error.strerror})") from None
    except UnicodeError:
        raise refuse("file", path, "must be saved as UTF-8 text") from None
    if len(text) > limit:
        raise refuse("file", path, f"must hold at most {limit:,} characters")
    return text


def check_writable(name: str, path: PathLike) -> None:
    """Refuse, before long work, a path that ``write_atomically`` could not write."""
    from tempfile import TemporaryFile

    try:
        TemporaryFile(dir=_regular(name, path).parent).close()
    except OSError as error:
        raise refuse(name, path, f"cannot be written ({error.strerror})") from None


def _regular(name: str, path: PathLike) -> Path:
    expect_path(name, path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise refuse(name, path, "must be a regular file")
    return target


def write_atomically(path: PathLike, content: str | bytes | Iterable[str]) -> None:
    """Write all of ``content`` (text, bytes or pieces of text), or leave the file as it was."""
    try:
        target = _regular("file", path)
        draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
        file = open(draft, "xb")  # noqa: SIM115 - closed below, before the rename
        try:
            with file:
                for piece in [content] if isinstance(content, str | bytes) else content:
                    file.write(piece if isinstance(piece, bytes) else piece.encode())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise refuse("file", path, f"cannot be written ({error.strerror})") from None
