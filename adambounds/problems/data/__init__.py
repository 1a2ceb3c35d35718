"""Data sets, and the constants that can be proved for models of them."""
