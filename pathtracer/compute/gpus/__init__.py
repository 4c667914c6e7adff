"""Finds out whether a GPU renders correctly. Nothing here imports Taichi or starts a device."""
