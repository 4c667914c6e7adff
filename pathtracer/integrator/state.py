"""What a path carries from vertex to vertex."""

from typing import Any

from pathtracer.backend import Ref, f32, i32, ti, vec3, vec4
from pathtracer.film.layers import LIGHT_LAYERS, film_channels
from pathtracer.geometry.traversal import Ray
from pathtracer.vectors import largest

_Layers: Any = ti.types.vector(3 * len(LIGHT_LAYERS), f32)
_Channels: Any = ti.types.vector(film_channels(True), f32)
# `ray` is the next segment, and `pdf` the density of its direction: FAR if light sampling cannot give it.
# `direct` arrives if `shadow` is clear. `compression` undoes the radiance scaling of refraction, for roulette.
# An `unshadowed` segment gets the light of all that lies along it, whatever it hits.
# `normal`, `cell` and `note` are of the last vertex: what chose its light, and two addresses.
# A `note` or `first_note` below 0 is none.
# For the light `layers`, `share` and `direct_share` are the diffuse part of the first bounce, for the two rays.
Path: Any = ti.types.struct(
    alive=i32,
    bounces=i32,
    ray=Ray,
    pdf=f32,
    unshadowed=i32,
    throughput=vec3,
    compression=f32,
    radiance=vec3,
    alpha=f32,
    shadow=Ray,
    direct=vec3,
    normal=vec3,
    importance=f32,
    cell=i32,
    first_note=i32,
    note=i32,
    pixel=i32,
    share=vec3,
    direct_share=vec3,
    layers=_Layers,
)


def channels(features: Any) -> int:
    return film_channels(features.light_layers)


@ti.func
def collect(features: Ref, path: Ref, light: vec3, bounces: i32, diffuse_share: Ref) -> None:
    """Add light that reaches the camera after that many bounces."""
    path.radiance += light
    if ti.static(features.light_layers):
        diffuse = light * diffuse_share
        seen, direct, indirect = f32(bounces == 0), f32(bounces == 1), f32(bounces > 1)
        specular = light - diffuse
        path.layers += _Layers(
            light * seen, diffuse * direct, specular * direct, diffuse * indirect, specular * indirect
        )


@ti.func
def gathered(features: Ref, path: Ref) -> Any:
    """A value for each of the `channels`."""
    if ti.static(features.light_layers):
        return _Channels(path.radiance, path.alpha, path.layers)
    else:  # noqa: RET505, since Taichi compiles what follows a return
        return vec4(path.radiance, path.alpha)


@ti.func
def power_heuristic(pdf: f32, other: f32) -> f32:
    """Veach and Guibas, Optimally Combining Sampling Techniques for Monte Carlo Rendering (1995)."""
    return 1 / (1 + ti.min(other / pdf, 1e18) ** 2)


@ti.func
def transmittance(scene: Ref, absorption: vec3, distance: f32) -> vec3:
    result = vec3(1)
    if ti.static(scene.features.transmissive):
        if largest(absorption) > 0:
            result = ti.exp(-ti.min(absorption * distance, 1e3))
    return result
