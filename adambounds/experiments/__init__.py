"""Everything that runs the simulator for a purpose: lower bounds, fitting and comparisons."""
