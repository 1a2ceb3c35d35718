"""Plain SGD, the baseline: in probability under the paper's assumptions, and in expectation if p = 0."""
