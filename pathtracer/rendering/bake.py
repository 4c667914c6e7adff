"""Path-traces light in the texture space of meshes."""

from collections.abc import Sequence
from contextlib import closing
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from pathtracer.analysis.light_map_texels import padding_sources, texel_owners
from pathtracer.compute.backend import using_device
from pathtracer.compute.gpu_checks import restartable
from pathtracer.errors import InputError, located
from pathtracer.film.exr_space import exr_space
from pathtracer.film.image import Image
from pathtracer.formats.selection import chosen_index
from pathtracer.geometry.ray import NONE
from pathtracer.integrator.host.light_paths.survey import SURVEY_PIXELS
from pathtracer.integrator.modes.baking import START
from pathtracer.options.aovs import COLOR
from pathtracer.options.path import Options
from pathtracer.options.resolve import Source, prepare, resolve_options
from pathtracer.packed.build_cache import BuildCache
from pathtracer.packed.layout import PackedScene
from pathtracer.packed.pack_bvh import Traceable
from pathtracer.packed.pack_materials import MaterialPacker
from pathtracer.rendering.checkpoint import Checkpoint
from pathtracer.rendering.context import SceneContext
from pathtracer.rendering.prepared import PreparedScene
from pathtracer.rendering.session import Progress, RenderSession
from pathtracer.rendering.tracer import Tracer
from pathtracer.scene.base import Description
from pathtracer.scene.camera import Camera
from pathtracer.scene.materials import Lambert
from pathtracer.scene.scene import Scene
from pathtracer.scene.texture import MAX_UV_SETS
from pathtracer.util.confinement import Allow
from pathtracer.util.timing import Stopwatch

_Side = Annotated[int, Field(ge=1, le=8192)]
_UNSEEING = Camera((0, 0, 1), far=1e-30)
_OF_A_VIEW = ("camera", "crop", "filter", "clip_filter", "transparent", "motion_camera", "denoise")


class _Atlas(Description):
    kind: Literal["irradiance", "ao"]
    uv_set: Annotated[int, Field(ge=0, lt=MAX_UV_SETS)]
    size: tuple[_Side, _Side]
    padding: Annotated[int, Field(ge=0)]


@restartable
def bake(
    scene: Source,
    objects: Sequence[str | int] | str | int = (),
    *,
    kind: str = "irradiance",
    uv_set: int = 1,
    size: tuple[int, int] = (512, 512),
    padding: int = 4,
    spp: int | None = None,
    seed: int = 0,
    max_bounces: int | None = None,
    target_error: float | None = None,
    time_limit: float | None = None,
    ao_radius: float = 1,
    color_space: str | None = None,
    env: Any = None,
    device: str = "auto",
    threads: int | None = None,
    strict: bool = False,
    allow: Allow = None,
    progress: Progress | None = None,
) -> Image:
    """The irradiance, or the ambient occlusion, on the fronts of the objects, as a texture for their `uv_set`.

    `objects` are names or indices; by default, all that have that set. Texels within `padding` of a triangle take
    the nearest value, and the layer `coverage` is 1 on the triangles themselves. `color_space` is as for `render`.
    """
    atlas = _Atlas(kind=kind, uv_set=uv_set, size=size, padding=padding)
    space = exr_space(color_space)
    given: dict[str, Any] = {"spp": spp, "seed": seed, "max_bounces": max_bounces, "ao_radius": ao_radius}
    given |= {
        "target_error": target_error,
        "time_limit": time_limit,
        "integrator": "ao" if kind == "ao" else "auto",
    }
    given |= {"size": atlas.size, "camera": _UNSEEING, "pilot": False, "transparent": True}
    scene = prepare(scene, env, strict, allow=allow)
    # Mattes mean something only to a camera.
    solid = [item.replace(shadow_catcher=False, holdout=False) for item in scene.objects]
    context = SceneContext(
        PreparedScene(scene.replace(objects=solid)), device=device, threads=threads, strict=strict
    )
    with closing(context), using_device():
        options = resolve_options(context.scene, given)
        header = {"missing_paths": False} | context.header(options, _UNSEEING, [], follows_light=kind != "ao")
        chosen = _chosen(scene, [objects] if isinstance(objects, str | int) else objects, atlas.uv_set)
        with located(f"texture coordinates {atlas.uv_set}"):
            baker = _Baker(context.scene, chosen, atlas, context.watch)
        session = RenderSession(context, options, header, Checkpoint.of(None, False), space=space)
        image = session.run(progress, baker)
    assert image.stderr is not None
    sources = padding_sources(image.alpha > 0, atlas.padding)
    gain = np.float32(1 if kind == "ao" else np.pi)
    metadata = {key: value for key, value in image.metadata.items() if key not in _OF_A_VIEW}
    metadata |= atlas.model_dump(mode="json") | {"renderer": "bake", "objects": chosen}
    rgb, stderr = gain * image.rgb[sources], gain * image.stderr[sources]
    if conversion := image.conversion:
        conversion = conversion._replace(errors={COLOR: gain * conversion.errors[COLOR][sources]})
    aovs = {"coverage": image.alpha}
    return Image(rgb, np.ones_like(image.alpha), stderr, aovs, metadata, image.inputs, conversion=conversion)


def _chosen(scene: Scene, wanted: Sequence[str | int], uv_set: int) -> list[int]:
    mapped = [index for index, item in enumerate(scene.objects) if item.mesh.uv_sets > uv_set]
    chosen = sorted({chosen_index(name, scene.objects, "object") for name in wanted}) or mapped
    for index in sorted(set(chosen) - set(mapped)):
        raise InputError(
            f"objects[{index}] '{scene.objects[index].name}' has no texture coordinates {uv_set}"
        )
    for index in (index for index in chosen if scene.objects[index].instances is not None):
        raise InputError(
            f"objects[{index}] '{scene.objects[index].name}' has instances, which cannot share a light map; "
            "name the other objects, or use its copies()"
        )
    if not chosen:
        raise InputError(f"no object has texture coordinates {uv_set}; the first set is uv_set 0")
    return chosen


class _Baker(Tracer):
    path_source = "texel"

    def __init__(self, scene: Scene, chosen: list[int], atlas: _Atlas, watch: Stopwatch) -> None:
        objects = list(scene.objects)
        self._chosen = chosen
        corners = []
        for index in chosen:  # A mesh of its own puts the object's triangles in world space.
            objects[index] = objects[index].replace(
                mesh=(mesh := objects[index].mesh.replace()), movable=False
            )
            assert mesh.uvs is not None
            corners.append(mesh.uvs[:, 2 * atlas.uv_set : 2 * atlas.uv_set + 2][mesh.triangles])
        uvs = np.concatenate(corners)
        self._counts = list(map(len, corners))
        if uvs.min() < -1e-4 or uvs.max() > 1 + 1e-4:
            raise InputError(f"run from {uvs.min():g} to {uvs.max():g}; a light map needs them within 0 to 1")
        self._owners, self._weights = texel_owners(uvs, atlas.size)
        if self._owners.max() < 0:
            raise InputError("no triangle covers the centre of a texel; is the size too small?")
        super().__init__(scene.replace(objects=objects), watch, BuildCache())

    def _upload(self, packed: Traceable) -> PackedScene:
        firsts = packed.first_triangles[self._chosen]
        bvh = packed.bvh
        heap = packed.surfaces.heap
        rows = np.concatenate(
            [first + np.arange(count) for first, count in zip(firsts, self._counts, strict=True)]
        )
        starts = np.zeros(len(self._owners), START)
        starts["slot"] = np.append(bvh.slots[rows], NONE)[self._owners]
        starts["weights"] = self._weights
        starts["instance"] = next(iter(np.flatnonzero(bvh.instances["owner"] == 0)), NONE)
        self._addresses = (
            heap.add(starts),
            MaterialPacker(heap, packed.surfaces.bsdf_features).add(Lambert(1)),
        )
        covered = starts[self._owners >= 0]
        self._survey_starts = heap.add(np.random.default_rng(0).choice(covered, SURVEY_PIXELS))
        return super()._upload(packed)

    def job_for_learning(self, options: Options, size: tuple[int, ...]) -> np.ndarray:
        """Light paths learn where they are needed from a sample of the texels, which stands in for a small view."""
        job = super().job_for_learning(options, (SURVEY_PIXELS, 1))
        job["starts"] = self._survey_starts
        return job

    def job(self, options: Options) -> np.ndarray:
        job = super().job(options)
        job["starts"], job["white"] = self._addresses
        return job

    def _probes_interior(self, options: Options) -> bool:
        return any(map(self.interiors.may_hold, self._chosen))
