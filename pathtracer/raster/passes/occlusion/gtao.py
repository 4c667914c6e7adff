"""Jimenez et al., Practical Real-Time Strategies for Accurate Indirect Occlusion (2016).

In each slice through the view, the cosine is integrated between the two horizons. There is no falloff and no guess at
thickness. The sum is divided by that of open horizons, since away from the image's centre the slices are not even.
"""

from pathtracer.compute.types import PointRef, ScreenRef, ValueRef, f32, i32, ti, vec2, vec3
from pathtracer.compute.vectors import PI, combine, dot, normalize
from pathtracer.packed.camera import from_camera, pixel_width_at
from pathtracer.raster.noise import noise
from pathtracer.raster.passes.occlusion.screen import blocker_at
from pathtracer.sampling.warps import circle


@ti.func
def _arc(horizon: f32, normal: f32) -> f32:
    """Integrates the cosine from the view to the horizon, up to a factor. Both arguments are angles from the view."""
    return ti.cos(normal) + 2 * horizon * ti.sin(normal) - ti.cos(2 * horizon - normal)


@ti.func
def ambient_occlusion(screen: ScreenRef, pixel: ValueRef, point: PointRef) -> f32:
    settings = screen.settings
    jitter = noise(pixel)
    view = -from_camera(settings.camera, point.position)
    widths = pixel_width_at(settings.camera, point.depth)
    sides = 2 * ti.max(i32(0.5 * ti.sqrt(f32(settings.samples))), 1)
    steps = settings.samples // sides
    seen = 0.0
    whole = 0.0
    for side in range(sides):
        heading = circle((side + jitter.x) / sides)
        along = combine(settings.camera.axes, vec3(heading.x, -heading.y, 0))
        along = normalize(along - dot(along, view) * view)
        flat = vec2(dot(point.normal, view), dot(point.normal, along))
        normal = ti.math.clamp(ti.atan2(flat.y, flat.x), -0.5 * PI, 0.5 * PI)
        reach = heading * settings.radius / widths
        reach *= ti.min(1, settings.size.max() / reach.norm())
        cosine = -ti.sin(normal)
        for step in range(steps):
            fraction = ((step + jitter.y) / steps) ** 2
            blocker = blocker_at(
                screen, point, pixel + 0.5 + reach * (fraction + (1 - fraction) / reach.norm())
            )
            if blocker.w > 0:
                cosine = ti.max(cosine, dot(normalize(blocker.xyz), view))
        seen += flat.norm() * _arc(ti.acos(ti.min(cosine, 1)), normal)
        whole += flat.norm() * _arc(normal + 0.5 * PI, normal)
    return ti.math.clamp(seen / ti.max(whole, 1e-20), 0, 1)
