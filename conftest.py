"""Without PyTorch, the modules that import it are not searched for examples."""

from importlib.util import find_spec

if not find_spec("torch"):
    collect_ignore = ["adambounds/optimisers/pytorch", "adambounds/experiments/networks.py"]
