"""Real optimisers in PyTorch and optax: whether a theorem covers one, and how to build one that it does."""
