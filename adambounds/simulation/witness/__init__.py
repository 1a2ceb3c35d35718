"""Instances inside a class on which Algorithm 1 is slow: the other side of the sharp bound."""
