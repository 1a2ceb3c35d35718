"""The claims of the proofs, and the ways to check one."""
