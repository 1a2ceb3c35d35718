"""The earlier name of ``experiments.beside_table``."""

from adambounds.experiments.beside_table import measurements as experiments

__all__ = ["experiments"]
