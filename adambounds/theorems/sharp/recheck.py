"""The report on a saved certificate: each condition decided again, with no search."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from adambounds.arithmetic.balls import precision
from adambounds.arithmetic.rounding import UP, rounded_text
from adambounds.document import Block, Documented, Grid, Heading, Paragraph
from adambounds.errors import expect
from adambounds.files import PathLike
from adambounds.theorems.sharp.certificate import Certificate, load_certificate
from adambounds.theorems.sharp.checker import CONDITIONS, Check, check
from adambounds.version import __version__


@dataclass(frozen=True)
class Recheck(Documented):
    """A certificate and the checker's verdict on it."""

    certificate: Certificate
    check: Check

    @property
    def accepted(self) -> bool:
        return self.check.accepted

    def blocks(self) -> list[Block]:
        certificate, setting = self.certificate, self.certificate.setting
        inputs = ", ".join(f"{k}={v}" for k, v in setting.values.items() if k != "grad_norm")
        if self.accepted:
            verdict = (
                "Accepted. By this project's theorem (not peer reviewed), at alpha_bar = "
                f"{certificate.alpha_bar} and at lr = {certificate.lr}, with probability at least "
                f"1 - {setting.delta}: the average squared "
                f"gradient is at most {certificate.S}, and f(z_t) - f* + 1 at most {self._height()}. "
                f"The file calls the constants {setting.source}; they are not checked here"
                + (", and fitted constants give only an estimate." if setting.source == "fitted" else ".")
            )
        else:
            verdict = "Rejected: this certificate guarantees nothing."
        rows = [(name, CONDITIONS[name], status) for name, status in self.check.statuses.items()]
        return [
            Heading(f"Certificate of the sharp bound, route {certificate.route}"),
            Paragraph(inputs),
            Grid(("condition", "statement", "status"), rows),
            Paragraph(verdict),
        ]

    def as_dict(self) -> dict[str, Any]:
        certificate = self.certificate
        claims = [{"id": k, "status": v, "statement": CONDITIONS[k]} for k, v in self.check.statuses.items()]
        return {
            "version": __version__,
            "accepted": self.accepted,
            "inputs": certificate.setting.as_dict(),
            "alpha_bar": str(certificate.alpha_bar),
            "alpha": str(certificate.lr),
            "bound": str(certificate.S) if self.accepted else None,
            "height": self._height() if self.accepted else None,
            "certificate": certificate.as_dict(),
            "claims": claims,
        }

    def _height(self) -> str:
        with precision(64):
            return rounded_text(self.check.height + 1, 4, UP)


def recheck(certificate: Certificate | PathLike) -> Recheck:
    """Decide the theorem's conditions for a certificate, or a saved one, in ball arithmetic."""
    if isinstance(certificate, str | os.PathLike):
        certificate = load_certificate(certificate)
    expect(Certificate, "certificate", certificate)
    return Recheck(certificate, check(certificate))
