"""The optimisers: their exact hyperparameters, and one step of each."""
