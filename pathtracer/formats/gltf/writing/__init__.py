"""Writes a `Scene` as glTF 2.0."""
