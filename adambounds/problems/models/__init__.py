"""Linear models on data, and their proved constants."""
