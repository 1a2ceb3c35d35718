"""Reading live PyTorch objects, which are never changed."""
