"""A user's own lemma: reading it, searching for a counterexample, simplifying one, and proving it."""
