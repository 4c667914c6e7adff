"""Holds the parts of UsdLux that `lights` puts together."""
