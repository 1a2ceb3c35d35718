"""The theorems: what each guarantees, for which algorithm, and the checker of their certificates."""
