"""Decodes, converts and resamples images as arrays. A `Texture` that is made from a file needs this package."""
