"""The mathematics, equation by equation: no input, search or printing."""
