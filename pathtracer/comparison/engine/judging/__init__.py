"""Holds a frame against those drawings, and fits its conventions."""
