"""Exact numerals, code generated from sympy, and directed rounding."""
