"""The light that reaches a point from lamps, emissive surfaces, the sky and fog, and how that is packed."""
