"""The stock bound: a guarantee for PyTorch's Adam and RMSprop as they come."""
