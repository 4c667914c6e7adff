"""Puts models at rest on a surface. It works on descriptions alone, and simulates no motion."""
