"""Foresees which features the frames of a batch need, so that one kernel can be compiled for all of them."""

from pathtracer.lights.pack import MOST_PLAIN_LIGHTS
from pathtracer.packed.features import BsdfFeatures
from pathtracer.packed.kernel_reuse import NEUTRAL_FLAGS, Expected
from pathtracer.packed.pack import is_opaque
from pathtracer.scene.mesh import ExactSphere
from pathtracer.scene.scene import Scene, materials_of


class Needs:
    """Gathers what scenes need, without packing them. A wrong guess costs time, and changes no pixel."""

    def __init__(self) -> None:
        self._all = Expected()
        self._first: tuple[Expected, list[int]] | None = None
        self._last: Scene | None = None
        self._differ = False

    def add(self, scene: Scene) -> None:
        if scene is self._last:
            return
        self._last, needed = scene, _needs_of(scene)
        # Whether glass is a pane depends on its shape, so other meshes of glass may need another kernel.
        glass = [id(item.mesh) for item in scene.objects if item.material and item.material.transmits]
        self._first = self._first or (needed, glass)
        self._differ |= (needed, glass) != self._first
        self._all = Expected(self._all.models | needed.models, self._all.flags | needed.flags)

    @property
    def expected(self) -> Expected:
        """Scenes that all need the same keep their lean kernel."""
        return self._all if self._differ else Expected()


def _needs_of(scene: Scene) -> Expected:
    materials = materials_of(scene.objects)
    parts = [part for material in materials for part in material.parts]
    common = [part for part in parts if not part.is_custom() and part.features() <= {*NEUTRAL_FLAGS}]
    bsdf = BsdfFeatures.of(common)
    surfaces = [(item.mesh, item.material) for item in scene.objects if item.material]
    emitters = sum(
        item.copy_count * (1 if isinstance(item.mesh, ExactSphere) else len(item.mesh.triangles))
        for item in scene.objects
        if item.material and item.material.emits
    )
    has_tangents = any(material.tangent_uv_set is not None for material in materials)
    has_colors = any(item.mesh.colors is not None for item in scene.objects)
    is_flagged = not all(item.is_subject and item.casts_shadows for item in scene.objects)
    flags = {name: getattr(bsdf, name) for name in NEUTRAL_FLAGS} | {
        "textured": has_tangents or has_colors or any(material.textures for material in materials),
        "tangents": has_tangents
        or any(each.textures and mesh.tangents is not None for mesh, each in surfaces),
        "bumped": any(part.bump_map is not None for part in parts),
        "alpha_tested": is_flagged
        or any(each.cull_backfaces or not is_opaque(mesh, each) for mesh, each in surfaces),
        "flagged": is_flagged,
        "panes": any(material.transmits and material.has_delta for material in materials),
        "spheres": any(isinstance(item.mesh, ExactSphere) for item in scene.objects),
        "punctual": bool(scene.lights),
        "tree": emitters + sum(not light.is_distant for light in scene.lights) > MOST_PLAIN_LIGHTS,
        "media": scene.medium is not None
        or any(item.holds_medium for item in scene.objects)
        or any(part.has_subsurface for part in parts),
    }
    return Expected(frozenset(bsdf.models), frozenset(name for name, is_set in flags.items() if is_set))
