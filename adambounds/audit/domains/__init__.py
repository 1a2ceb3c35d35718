"""Domains of inputs. Each meets its hypotheses by construction, so a violation in it is a refutation."""
