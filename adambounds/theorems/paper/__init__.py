"""The paper's upper bounds."""
