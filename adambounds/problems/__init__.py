"""Objectives, noise laws, hard instances, and their constants."""
