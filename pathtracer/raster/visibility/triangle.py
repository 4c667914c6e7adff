"""A triangle in clip space, and the perspective-correct weights of its corners at a place in the image."""

from typing import Any

from pathtracer.compute.records import Table, View, word_offset
from pathtracer.compute.types import (
    CoordsRef,
    CornersRef,
    DrawViewRef,
    Ref,
    ValueRef,
    i32,
    ti,
    vec2,
    vec3,
    vec4,
)
from pathtracer.compute.vectors import combine, dot
from pathtracer.packed.layout import SurfacesView
from pathtracer.packed.point import Point, SurfaceCoords, is_twin, point_among
from pathtracer.packed.texture import Footprint
from pathtracer.raster.visibility.draws import CHUNK_BITS, DRAW
from pathtracer.raster.visibility.viewport import SUBPIXELS, VIEWPORT

# Each vector has one coordinate of all three corners.
Corners: Any = ti.types.struct(x=vec3, y=vec3, z=vec3, w=vec3)


class DrawView(View):
    """The surfaces, the draws and the viewport, as kernels see them. `chunks` has each chunk's draw."""

    def __init__(self, features: Any, heap: Any, texels: Any, chunks: Any, draws: Any, viewport: Any) -> None:
        self.scene = SurfacesView(features, heap, texels)
        self.chunks = chunks
        self.draws = Table(draws, DRAW)
        self.viewport = Table(viewport, VIEWPORT)[0]
        self.offsets = Table(viewport, ("i4", 2), start=word_offset(VIEWPORT, "offsets"))


@ti.func
def draw_of(view: DrawViewRef, id: i32) -> Any:
    return view.draws[view.chunks[id >> CHUNK_BITS]]


@ti.func
def front_of(view: DrawViewRef, id: i32) -> i32:
    """Gives the triangle's winding for culling, as the `front` of DRAW has it."""
    draw = draw_of(view, id)
    return ti.select(is_twin(view.scene, draw.twins, id - draw.first_id), draw.twins_front, draw.front)


@ti.func
def _positions(view: DrawViewRef, draw: Ref, id: i32) -> Any:
    scene = ti.static(view.scene)
    rows = draw.positions + 3 * scene.triangles[draw.triangles + 3 * (id - draw.first_id)]
    return scene.vec3s[rows.x], scene.vec3s[rows.y], scene.vec3s[rows.z]


@ti.func
def corners_of(view: DrawViewRef, id: i32) -> Corners:
    """Runs the vertex stage. A vertex gets the same sums in every triangle that has it, which keeps meshes closed."""
    draw = draw_of(view, id)
    a, b, c = _positions(view, draw, id)
    x = vec3(a.x, b.x, c.x)
    y = vec3(a.y, b.y, c.y)
    z = vec3(a.z, b.z, c.z)
    columns = draw.to_clip
    clip = [columns[0][i] * x + columns[1][i] * y + columns[2][i] * z + columns[3][i] for i in range(3)]
    return Corners(*clip, ti.select(view.viewport.camera.orthographic, 1.0, clip[2]))


@ti.func
def pixel_of(view: DrawViewRef, number: i32) -> ti.math.ivec2:
    """Gives the column and the row, in the whole image, of the viewport's pixel with that number."""
    viewport = view.viewport
    return viewport.corner + ti.Vector([number % viewport.extent.x, number // viewport.extent.x])


@ti.func
def place_in_image(view: DrawViewRef, pixel: ValueRef, offset: ValueRef) -> vec2:
    """Gives a sample's place in pixels from the centre of the image. `offset` is in subpixels."""
    return pixel - view.viewport.camera.centre + offset * (1 / SUBPIXELS)


@ti.func
def _areas(corners: CornersRef, place: vec2) -> vec3:
    """Gives the corners' weights up to a factor, which is right for a triangle that needs clipping too.

    See Olano and Greer, Triangle Scan Conversion using 2D Homogeneous Coordinates (1997).
    """
    x, y = corners.x - place.x * corners.w, corners.y - place.y * corners.w
    return x.yzx * y.zxy - x.zxy * y.yzx


@ti.func
def _areas_across(corners: CornersRef, place: vec2) -> vec3:
    """Gives the change of `_areas` from one column to the next."""
    y = corners.y - place.y * corners.w
    return corners.w.zxy * y.yzx - corners.w.yzx * y.zxy


@ti.func
def depth_along_row(corners: CornersRef, place: vec2) -> vec4:
    """Gives (a, b, c, d) such that the depth is (a + b n) / (c + d n) at n columns to the right of `place`."""
    areas = _areas(corners, place)
    across = _areas_across(corners, place)
    return vec4(dot(areas, corners.z), dot(across, corners.z), areas.sum(), across.sum())


@ti.func
def weights_at(corners: CornersRef, place: vec2) -> vec3:
    """Gives the weights in the triangle as it was before snapping. A place just outside it counts as on its edge."""
    areas = _areas(corners, place)
    areas = ti.max(ti.select(areas.sum() < 0, -areas, areas), 1e-37)
    return areas * (1 / areas.sum())


@ti.func
def weights_beyond(corners: CornersRef, place: vec2) -> vec3:
    """Gives the weights of a place in the triangle's plane, which may lie outside it."""
    areas = _areas(corners, place)
    return areas / ti.select(areas.sum() == 0, 1e-30, areas.sum())


@ti.func
def coords_of(view: DrawViewRef, id: i32, weights: vec3) -> SurfaceCoords:
    draw = draw_of(view, id)
    return SurfaceCoords(draw.object, id - draw.first_id, weights)


@ti.func
def point_of(view: DrawViewRef, id: i32, coords: CoordsRef) -> Point:
    item = view.scene.objects[coords.object]
    a, b, c = _positions(view, draw_of(view, id), id)
    linear = item.linear
    a, b, c = combine(linear, a), combine(linear, b), combine(linear, c)
    return point_among(a, b, c, item.translation, vec3(0), item.handedness, coords.weights)


@ti.func
def footprint_at(view: DrawViewRef, corners: CornersRef, place: vec2, coords: CoordsRef) -> Footprint:
    """Gives the weights' derivatives in the image. They are exact, where a GPU takes differences of neighbours."""
    footprint = Footprint()
    if ti.static(view.scene.features.surface.mipmapped):
        x = corners.x - place.x * corners.w
        w = corners.w
        total = _areas(corners, place).sum()
        if total != 0:
            across = _areas_across(corners, place) / total
            down = (x.zxy * w.yzx - x.yzx * w.zxy) / total
            across, down = across - coords.weights * across.sum(), down - coords.weights * down.sum()
            footprint = Footprint(
                across * view.viewport.blur, down * view.viewport.blur, view.viewport.probes
            )
    return footprint
