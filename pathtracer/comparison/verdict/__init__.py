"""Decides whether two images differ by more than a tolerance, their noise and their rounding allow."""
