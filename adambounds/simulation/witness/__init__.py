"""Instances inside a class on which Adam is slow: the other side of a bound."""
