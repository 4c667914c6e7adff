"""Holds what a user describes, as plain, validated data. Nothing here needs Taichi."""
