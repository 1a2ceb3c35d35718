"""Running Algorithm 1: kernels, random streams, statistics and verdicts."""
