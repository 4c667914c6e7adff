"""Techniques that work on a whole frame, or that draw it more than once."""
