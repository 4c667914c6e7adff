"""Judges a real-time engine's frame against its scene, and names its shader's bugs by drawing them."""
