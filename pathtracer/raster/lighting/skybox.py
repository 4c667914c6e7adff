"""The background from a cube map: Greene, Environment Mapping and Other Applications of World Projections (1986)."""

from pathtracer.compute.types import Direction3, LightingRef, SceneRef, Spectrum, i32, ti, vec3
from pathtracer.images.cube_map import FACES

_FACES = FACES.tolist()


@ti.func
def skybox_at(lighting: LightingRef, direction: Direction3) -> Spectrum:
    return cube_at(lighting, lighting.contents.skybox, lighting.contents.skybox_side, direction)


@ti.func
def cube_at(scene: SceneRef, texels: i32, side: i32, direction: vec3) -> Spectrum:
    """Interpolates in the faces at the address `texels`, which have a border of one texel around their `side`."""
    face = 0
    local = vec3(0)
    for index in ti.static(range(6)):
        candidate = ti.Matrix(ti.static(_FACES[index])) @ direction
        if candidate.z > local.z:
            face, local = index, candidate
    place = (local.xy / local.z + 1) * (0.5 * side) + 0.5
    cell = ti.floor(place, i32)
    radiance = Spectrum(0)
    for corner in range(4):
        step = ti.Vector([corner & 1, corner >> 1])
        weight = ti.select(step, place - cell, 1 - (place - cell))
        texel = cell + step
        index = (face * (side + 2) + texel.y) * (side + 2) + texel.x
        radiance += weight.x * weight.y * scene.vec3s[texels + 3 * index]
    return radiance
