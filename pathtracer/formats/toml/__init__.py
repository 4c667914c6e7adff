"""Reads our own TOML scenes."""
