"""Which Adam stepsize is provably safe, and what is guaranteed?

The public names are loaded on first use, so that a bound does not wait for the simulator's libraries.
"""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
