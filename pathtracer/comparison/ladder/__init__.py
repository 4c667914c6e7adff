"""Splits our rasterizer's error among references that each have more of the light."""
