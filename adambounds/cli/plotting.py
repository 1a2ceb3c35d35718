"""Moved to ``common``."""

from adambounds.cli.common import Draw, PlotFile, plotter

__all__ = ["Draw", "PlotFile", "plotter"]
