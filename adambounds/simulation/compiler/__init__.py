"""Python arithmetic traced into vector machine code."""
