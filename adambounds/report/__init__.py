"""Markdown, LaTeX, CSV, JSON and plots."""
