"""Objectives given as formulas, and their proved constants."""
