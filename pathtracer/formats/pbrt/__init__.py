"""Reads pbrt-v4 scenes."""
