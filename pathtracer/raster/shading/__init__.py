"""Turns the triangles at a pixel's samples into its colour: their materials, their light and their blending."""
