"""Tests points in the hemisphere against the depth buffer: Mittring, Finding Next Gen: CryEngine 2 (2007).

The hemisphere lies about the normal, as in Filion and McNaughton, StarCraft II: Effects and Techniques (2008).
"""

from pathtracer.compute.types import PointRef, ScreenRef, ValueRef, f32, ti, vec2
from pathtracer.compute.vectors import normalize
from pathtracer.packed.camera import seen_through_lens
from pathtracer.raster.noise import noise
from pathtracer.raster.passes.occlusion.screen import blocker_at
from pathtracer.sampling.warps import spherical_cap


@ti.func
def ambient_occlusion(screen: ScreenRef, pixel: ValueRef, point: PointRef) -> f32:
    settings = screen.settings
    hidden = 0
    jitter = noise(pixel)
    for sample in range(settings.samples):
        turns = jitter + sample * vec2(0.7548777, 0.5698403)
        turns -= ti.floor(turns)
        direction = normalize(
            point.normal + spherical_cap(vec2((sample + 0.5) / settings.samples, turns.x), 2)
        )
        probed = point.position + direction * (settings.radius * turns.y)
        seen = seen_through_lens(settings.camera, probed, vec2(0))
        hidden += 0 < blocker_at(screen, point, seen.place).w < seen.depth
    return 1 - hidden / settings.samples
