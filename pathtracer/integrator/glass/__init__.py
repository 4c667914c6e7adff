"""Refraction between solids, dispersion, and the panes that light is sampled through."""
