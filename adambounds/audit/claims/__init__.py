"""The catalogue: each claim is a few inequalities, and the family of inputs on which they must hold."""
