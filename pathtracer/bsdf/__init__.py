"""Scattering at one point, shared by every renderer.

Directions are unit vectors in the shading frame, and both point away from the surface: `outgoing` to the
viewer, with z > 0, and `incoming` to the light. Values include the cosine of `incoming`. Densities are
per solid angle.
"""
