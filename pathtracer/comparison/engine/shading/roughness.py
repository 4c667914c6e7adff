"""How engines widen a lobe, so that its highlight neither overflows nor flickers."""

from typing import Any

from pathtracer.comparison.engine.shading.uniforms import follows
from pathtracer.compute.types import CameraRef, Ref, ShaderRef, f32, ti
from pathtracer.compute.vectors import largest, project

# An engine may take one roughness for a lamp's highlight, another for the sky's level, and a third for its tables.
Roughness: Any = ti.types.struct(lamp=f32, sky=f32, table=f32)
# These are Filament's defaults for Tokuyoshi and Kaplanyan, Improved Geometric Specular Antialiasing (2019).
_VARIANCE, _MOST_VARIANCE = 0.15, 0.2**2


@ti.func
def widened(shader: ShaderRef, camera: CameraRef, given: f32, slopes: Ref) -> Roughness:
    """`slopes` are the changes of the lobe's normal from pixel to pixel."""
    conventions = shader.conventions
    across, down = slopes.across.norm_sqr(), slopes.down.norm_sqr()
    roughness = given
    if follows(shader, "curvature", "variance"):
        roughness = ti.min(given**4 + ti.min(2 * _VARIANCE * (across + down), _MOST_VARIANCE), 1) ** 0.25
    roughness = ti.max(roughness, conventions.least_roughness)
    if follows(shader, "curvature", "added"):
        steps = ti.max(abs(project(camera.axes, slopes.across)), abs(project(camera.axes, slopes.down)))
        roughness = ti.min(roughness + largest(steps), 1)
    alphas = ti.Vector([roughness**2, roughness**2])
    if follows(shader, "curvature", "mapped"):
        square = ti.max(across, down, 1e-30)
        alphas = ti.Vector(
            [ti.max(alphas.x, ti.min(square, 1) ** (2 / 3)), alphas.y + 0.75 * ti.sqrt(square)]
        )
    lamp, sky = ti.sqrt(alphas + conventions.added_alpha)
    return Roughness(ti.min(lamp, 1), sky, roughness)
