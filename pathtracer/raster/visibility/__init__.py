"""Finds the nearest triangle at each sample: the vertex stage, clipping, scan conversion and the depth test."""
