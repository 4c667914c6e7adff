"""The ways in which a path from the camera or from a texel finds light."""
