"""Evaluates a procedural texture at a point of a surface, by running the steps that `pack_patterns` made of it.

A value is a colour and, in w, how much its red rises along one edge of the triangle, which is what a bump map needs.
"""

from typing import Any

from pathtracer.compute.lanes import Rows
from pathtracer.compute.records import Table
from pathtracer.compute.types import (
    Constant,
    CoordsRef,
    FootprintRef,
    Ref,
    SceneRef,
    TextureRef,
    f32,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.compute.vectors import PI, combine, cross, dot, largest, normalize, project
from pathtracer.packed import pack_patterns as program
from pathtracer.packed.arithmetic import operate
from pathtracer.packed.cells import cellular_noise
from pathtracer.packed.noise import gradient_noise
from pathtracer.packed.point import is_sphere, uv_at, uv_step
from pathtracer.packed.texture import Spread, value_of

_STEP_WORDS, _MAPPING_WORDS = program.STEP.itemsize // 4, program.MAPPING.itemsize // 4
_NARROWEST = 1e-3  # A pixel that covers less of a checker's cell takes its centre, since rounding would spoil the mean.
# A chart is some coordinates at a point, and how they change along the two edges of a `Point`.
_Chart: Any = ti.types.struct(point=vec3, first=vec3, second=vec3)
# This is a chart in a step's own coordinates. They change by `along` on the bump map's edge, and by `across` and `down`
# from one pixel to the next.
_Place: Any = ti.types.struct(point=vec3, cell=ti.math.ivec3, along=vec3, across=vec3, down=vec3)


@ti.func
def _rest_chart(scene: SceneRef, coords: CoordsRef, address: i32) -> _Chart:
    """Interpolates along the edges, so that a coordinate which a face keeps constant comes out exactly so."""
    rows = address + 3 * scene.triangles[scene.objects[coords.object].rest.triangles + 3 * coords.triangle]
    start = scene.vec3s[rows.x]
    first, second = scene.vec3s[rows.y] - start, scene.vec3s[rows.z] - start
    return _Chart(start + (first * coords.weights.y + second * coords.weights.z), first, second)


@ti.func
def _object_charts(scene: SceneRef, coords: CoordsRef) -> tuple[_Chart, _Chart]:
    """Returns the position and the normal in object space. The normal may have any length."""
    item = scene.objects[coords.object]
    position = _rest_chart(scene, coords, item.rest.positions)
    scale = 1 / ti.max(largest(abs(position.first)), 1e-30)
    normal = _Chart(cross(position.first * scale, position.second * scale))
    if item.rest.normals != 0:
        normal = _rest_chart(scene, coords, item.rest.normals)
    if ti.static(scene.features.bvh.spheres):
        if is_sphere(scene, coords):
            outward = project(item.linear, coords.weights) / abs(item.radius)
            around = vec3(outward.z, 0, -outward.x)
            position = _Chart(outward, 2 * PI * around, PI * normalize(cross(around, outward)))
            side = ti.select(item.radius < 0, -1.0, 1.0)
            normal = _Chart(side * outward, side * position.first, side * position.second)
    return position, normal


@ti.func
def _uv_chart(scene: SceneRef, coords: CoordsRef, uv_set: i32) -> _Chart:
    chart = _Chart(coords.weights)
    if coords.object != 0:
        chart.point = vec3(uv_at(scene, coords, uv_set), 0)
        if ti.static(scene.features.surface.bumped or scene.features.surface.mipmapped):
            for edge in range(2):
                step = uv_step(scene, coords, uv_set, vec3(-1, 1 - edge, edge))
                step = ti.select(is_sphere(scene, coords) and uv_set == 0, vec2(1 - edge, edge), step)
                chart.first, chart.second = chart.second, vec3(step, 0)
    return chart


@ti.func
def _place_of(
    scene: SceneRef, texture: TextureRef, address: i32, chart: Ref, footprint: FootprintRef
) -> _Place:
    mapping = ti.static(Table(scene.heap, program.MAPPING, 1))[address]
    columns = mapping.columns
    place = _Place(ti.min(ti.max(combine(columns, chart.point) + columns[3], -1e9), 1e9), mapping.cell)
    if ti.static(scene.features.surface.bumped or scene.features.surface.mipmapped):
        first, second = combine(columns, chart.first), combine(columns, chart.second)
        place.along = ti.select(texture.derivative.y, second, first)
        if ti.static(scene.features.surface.mipmapped):
            if footprint.probes > 0:
                place.across = first * footprint.across.y + second * footprint.across.z
                place.down = first * footprint.down.y + second * footprint.down.z
    return place


@ti.func
def _triangle_wave(x: vec3) -> vec3:
    """This is the integral of a square wave that is 1 from 0 to 1, and -1 from 1 to 2."""
    return 1 - abs(x - 2 * ti.floor(x / 2) - 1)


@ti.func
def _checker(scene: SceneRef, place: Ref) -> f32:
    """Returns the fraction of odd cells in a box that is as wide as the pixel along each axis."""
    whole = ti.floor(place.point)
    odd = (ti.cast(whole, i32) + place.cell) & 1
    signs = 1.0 - 2 * odd
    if ti.static(scene.features.surface.mipmapped):
        width = ti.min(ti.sqrt(place.across * place.across + place.down * place.down), 1e6)
        centre = place.point - whole + odd
        means = (_triangle_wave(centre + width / 2) - _triangle_wave(centre - width / 2)) / ti.max(
            width, _NARROWEST
        )
        signs = ti.select(width > _NARROWEST, means, signs)
    return 0.5 - 0.5 * signs.x * signs.y * signs.z


@ti.func
def _octave(scene: SceneRef, step: Ref, place: Ref) -> vec2:
    """An octave fades out as its cells shrink to the size of a pixel, about as its mean over the pixel would."""
    whole = ti.floor(place.point)
    cell = ti.cast(whole, i32) + place.cell
    byte, is_flat = 0, 0
    if ti.static(scene.features.surface.extended_patterns):
        byte, is_flat = step.address, step.count
    noise = gradient_noise(
        cell, place.point - whole, place.along, byte, is_flat, scene.features.surface.bumped
    )
    if ti.static(scene.features.surface.mipmapped):
        width = ti.sqrt(ti.max(dot(place.across, place.across), dot(place.down, place.down)))
        noise *= ti.min(ti.max(1.25 - 0.75 * width, 0), 1)
    return noise


@ti.func
def _share(step: Ref, normal: Ref) -> vec2:
    """Returns the share of one projection among those so far, and its derivative."""
    size = ti.max(abs(normal.point), 1e-30)
    weights = ti.max(size / largest(size), 1e-9) ** step.number * vec3(1, 1, step.count == 3)
    rates = ti.select(size > 1e-9 * largest(size), step.number * weights * normal.along / size, 0.0)
    rates = ti.select(normal.point < 0, -rates, rates)
    own = ti.select(step.count == 3, vec2(weights.z, rates.z), vec2(weights.y, rates.y))
    total = ti.max(weights.x + weights.y + weights.z, 1e-20)
    return vec2(own.x, own.y - own.x / total * (rates.x + rates.y + rates.z)) / total


@ti.func
def _mixed(first: vec4, second: vec4, amount: vec4) -> vec4:
    """Blends two values by the red of a third, which is clamped to the range from 0 to 1."""
    weight = ti.min(ti.max(amount.x, 0), 1)
    value = first * (1 - weight) + second * weight
    value.w += ti.select(weight == amount.x, (second.x - first.x) * amount.w, 0.0)
    return value


@ti.func
def _ramp(scene: SceneRef, step: Ref, position: vec4) -> vec4:
    stops = ti.static(Table(scene.heap, program.STOP, start=step.address))
    index = 1
    while index < step.count - 1 and stops[index].position <= position.x:
        index += 1
    low, high = stops[index - 1].position, stops[index].position
    amount = ti.select(
        high > low, (position - vec4(low, 0, 0, 0)) / (high - low), vec4(position.x >= high, 0, 0, 0)
    )
    if step.number != 0:
        t = ti.min(ti.max(amount.x, 0), 1)
        amount = vec4(t * t * (3 - 2 * t), 0, 0, 6 * t * (1 - t) * amount.w)
    return _mixed(vec4(stops[index - 1].color, 0), vec4(stops[index].color, 0), amount)


@ti.func
def _at_place(scene: SceneRef, step: Ref, place: Ref, value: vec4, probes: i32, lookup: Constant) -> vec4:
    """Runs a step that has a mapping, on the value that its slot holds."""
    kind = step.kind
    result = value
    if kind == program.IMAGE:
        image = scene.textures[step.address]
        spread = Spread(place.across.xy, place.down.xy, probes)
        found = value_of(image, lookup(scene, image, place.point.xy, spread))
        if any(image.derivative):
            result.w += found.x * ti.select(image.derivative.x, place.along.x, place.along.y)
        else:
            result = vec4(found, 0)
    elif kind == program.NOISE:
        result += step.number * _octave(scene, step, place).xxxy
    elif kind == program.CELLS:
        if ti.static(scene.features.surface.extended_patterns):
            whole = ti.floor(place.point)
            cell, within = ti.cast(whole, i32) + place.cell, place.point - whole
            result = cellular_noise(cell, within, place.along, step.count, step.number, step.address).xxxy
    elif kind == program.CHECKER:
        result = vec4(_checker(scene, place), 0, 0, 0)
    elif kind == program.SHARE:
        result = _share(step, place).xxxy
    elif kind == program.LINEAR:
        result = vec4(place.point, place.along.x)
    else:
        result = vec4(vec3(ti.sqrt(dot(place.point, place.point))), dot(normalize(place.point), place.along))
    return result


@ti.func
def evaluate(
    scene: SceneRef, texture: TextureRef, coords: CoordsRef, footprint: FootprintRef, lookup: Constant
) -> vec4:
    """Returns what stands for the texel of a TEXTURE with steps. `footprint` is read only if there are mipmaps.

    Without an object, the `weights` of `coords` are the texture coordinates.
    """
    slots = Rows(f32, 4, program.SLOTS)
    position, normal, uv = _Chart(), _Chart(), _Chart()
    if texture.uses_object_space:
        position, normal = _object_charts(scene, coords)
    uv_set, probes = -1, 0
    if ti.static(scene.features.surface.mipmapped):
        probes = footprint.probes
    value = vec4(0)
    for index in range(texture.step_count):
        step = ti.static(Table(scene.heap, program.STEP, 1))[texture.steps + index * _STEP_WORDS]
        slot = step.slot
        if step.kind == program.CONSTANT:
            value = vec4(step.color, 0)
        elif step.kind == program.MIX:
            value = _mixed(slots[slot], slots[slot + 1], value)
        elif step.kind == program.RAMP:
            value = _ramp(scene, step, value)
        elif step.kind == program.ARITHMETIC:
            if ti.static(scene.features.surface.extended_patterns):
                value = operate(step.count, slots[slot], value, step.color, step.offset)
        else:
            chart = position
            if step.source == program.NORMAL:
                chart = normal
            elif step.source >= 0:
                if step.source != uv_set:
                    uv_set, uv = step.source, _uv_chart(scene, coords, step.source)
                chart = uv
            address = step.mapping + ti.select(dot(step.facing, normal.point) < 0, _MAPPING_WORDS, 0)
            place = _place_of(scene, texture, address, chart, footprint)
            value = _at_place(scene, step, place, value, probes, lookup)
        slots[slot] = value  # type: ignore[index]
    return ti.select(any(texture.derivative), value.wwww, value)
