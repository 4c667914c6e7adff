"""The jitter of the techniques that take several samples in each pixel."""

from pathtracer.compute.types import ValueRef, ti, vec2


@ti.func
def noise(pixel: ValueRef) -> vec2:
    """Gives two numbers from 0 to 1 that differ much between neighbours, by Roberts's R2 sequence."""
    turns = (pixel.x & 1023) * vec2(0.7548777, 0.5698403) + (pixel.y & 1023) * vec2(0.5698403, 0.2451223)
    return turns - ti.floor(turns)
