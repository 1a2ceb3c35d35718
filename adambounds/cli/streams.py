"""Standard output and error, guarded so that a failed write cannot falsify the exit status."""

import errno
import io
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

_READER_LEFT = (errno.EPIPE, errno.EINVAL)  # Windows reports a closed pipe as EINVAL


class Stream:
    """After a failed write the rest is dropped, and the command goes on to its verdict.

    A reader that has left has seen enough. Any other cause is kept in ``failure``.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self.failure: str | None = None
        self._dropping = stream is None  # closed before Python started
        self._stream = stream or io.StringIO()
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
            if isinstance(stream.buffer, io.FileIO):  # unbuffered, where a short write goes unnoticed
                self._stream = open(  # noqa: SIM115 - the descriptor stays open
                    stream.fileno(), "w", 1, stream.encoding, stream.errors, closefd=False
                )

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            if not self._dropping:
                self._stream.write(text)
        except OSError as error:
            self._give_up(error)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        """Stops drawing on ``lines`` once nobody reads them, so a streamed table ends early."""
        for line in lines:
            self.write(line)
            if self._dropping:
                break

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._dropping = True
        if error.errno not in _READER_LEFT:
            self.failure = error.strerror or str(error)
        with suppress(io.UnsupportedOperation), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())  # or Python tries again at exit
