"""The questions: bound, horizon, table, explain and formula."""
