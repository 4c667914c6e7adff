"""Lets a scene use a kernel with more features than it needs, where compiling its own would take longer."""

from dataclasses import dataclass, replace
from typing import Any

from pathtracer.packed.features import BsdfFeatures, Features, SurfaceFeatures
from pathtracer.scene.materials import MODELS

# A kernel gives the same bytes with these and with further models, if its scene does not use them.
NEUTRAL_FLAGS = (
    "glossy", "ggx", "beckmann", "transmissive", "unlit", "albedo_tables", "energy_preserving", "extended", "sheen",
    "iridescent", "coated_emitters",
)  # fmt: skip
# So it does with these flags of the other groups.
NEUTRAL_IN_GROUPS = {
    "surface": ("textured", "tangents", "bumped", "alpha_tested", "flagged", "panes"),
    "lights": ("punctual", "tree"),
    "bvh": ("spheres",),
}
# A render of more samples than this, in all its pixels, gains more from a lean kernel than that takes to compile.
MOST_SAMPLES = 2**24


@dataclass(frozen=True)
class Expected:
    """The models and the neutral flags that some scenes will need. `flags` also has "media" if any of them has one."""

    models: frozenset[type] = frozenset()
    flags: frozenset[str] = frozenset()


class KernelReuse:
    """Remembers the features of earlier scenes. The caller sets `samples` to the size of the next render.

    A caller that knows the scenes to come also sets `expected`, and the first kernel then serves them all.
    """

    def __init__(self) -> None:
        self.samples = 0
        self.expected = Expected()
        self._earlier: dict[SurfaceFeatures, list[BsdfFeatures]] = {}

    def features_for(self, needed: BsdfFeatures, surface: SurfaceFeatures) -> BsdfFeatures:
        if (expected := self.for_next).models:
            models = [kind for kind in MODELS.values() if kind in {*needed.models, *expected.models}]
            needed = _with(replace(needed, models=(*models, *needed.custom_models)), NEUTRAL_FLAGS, expected)
        earlier = self._earlier.setdefault(surface, [])
        if needed not in earlier:
            if self.samples <= MOST_SAMPLES and (
                wider := [each for each in earlier if _covers(each, needed)]
            ):
                return wider[0]
            earlier.append(needed)
        return needed

    @property
    def for_next(self) -> Expected:
        """What to add to the features of the next scene."""
        return self.expected if self.samples <= MOST_SAMPLES else Expected()


def widened(features: Features, expected: Expected) -> Features:
    """Sets the expected flags outside the BSDFs. In a medium, those of the lights would change the samples."""
    groups = {
        group: _with(getattr(features, group), names, expected)
        for group, names in NEUTRAL_IN_GROUPS.items()
        if not (group == "lights" and "media" in expected.flags)
    }
    return replace(features, **groups)


def _with(group: Any, names: tuple[str, ...], expected: Expected) -> Any:
    return replace(group, **dict.fromkeys(expected.flags.intersection(names), True))


def _covers(wide: BsdfFeatures, needed: BsdfFeatures) -> bool:
    added: dict[str, Any] = {name: True for name in NEUTRAL_FLAGS if getattr(wide, name)}
    return set(needed.models) <= set(wide.models) and replace(needed, models=wide.models, **added) == wide
