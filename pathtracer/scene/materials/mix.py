"""Describes a weighted sum of two BSDFs. It has no kernel code: `packed.material` chooses one at each hit."""

from typing import Self

import numpy as np
from pydantic import InstanceOf, model_validator

from pathtracer.scene.material import Material
from pathtracer.scene.medium import Medium
from pathtracer.scene.parameter import Fraction
from pathtracer.scene.texture import BaseTexture

MAX_PARTS = 64


class Mix(Material):
    """A blend of two `materials`, in which the second has the fraction `weight`.

    Opacity and emission belong to the mix. Any other field of `Material` that it sets replaces that of both materials.
    """

    model = "mix"
    positional = ("materials", "weight")

    materials: tuple[InstanceOf[Material], InstanceOf[Material]]
    weight: Fraction = 0.5

    @model_validator(mode="after")
    def _separable(self) -> Self:
        if any(part.emits or part.opacity != 1 for part in self.materials):
            raise ValueError("give opacity and emission to the mix, not to its materials")
        if len(parts := self.parts) > MAX_PARTS:
            raise ValueError(f"is mixed from more than {MAX_PARTS} materials")
        if sum(part.is_solid and not part.has("relative_ior") for part in parts) > 1:
            raise ValueError("a path could enter by one solid and leave by the other; give them relative_ior")
        if len({part.get("mean_free_path", None) for part in parts} - {None}) > 1:
            raise ValueError(
                "one medium fills the object, so its materials should have the same mean_free_path"
            )
        if any(part.has_subsurface for part in parts) and any(part.interior_medium for part in parts):
            raise ValueError(
                "one medium fills the object, so it cannot have both subsurface and transmission_scatter"
            )
        if self.emits and any("coated_emitters" in part.features() for part in self.branches()):
            raise ValueError("a mix that emits cannot have glTF's coat, or a coloured one of OpenPBR's")
        return self

    def branches(self) -> list[Material]:
        """Returns the two materials as they are rendered, with the fields that the mix sets."""
        fields = Material.model_fields.items()
        given = {name: getattr(self, name) for name, field in fields if getattr(self, name) != field.default}
        return [part.replace(**given) for part in self.materials]

    def heaviest(self) -> Material:
        weight = self.weight.values()[:, 0] if isinstance(self.weight, BaseTexture) else self.weight
        part = self.branches()[int(np.mean(weight) > 0.5)]
        return part.heaviest() if isinstance(part, Mix) else part

    @property
    def parts(self) -> list[Material]:
        return [self, *(part for material in self.materials for part in material.parts)]

    @property
    def transmits(self) -> bool:
        return any(part.transmits for part in self.materials)

    @property
    def is_solid(self) -> bool:
        return False

    @property
    def interior_medium(self) -> Medium | None:
        return self.materials[0].interior_medium or self.materials[1].interior_medium

    def without_medium(self) -> Self:
        return self.replace(materials=[part.without_medium() for part in self.materials])

    @property
    def is_smooth(self) -> bool:
        return any(part.is_smooth for part in self.materials)

    @property
    def has_delta(self) -> bool:
        return any(part.has_delta for part in self.materials)

    @property
    def textures(self) -> list[BaseTexture]:
        return [*super().textures, *(texture for part in self.materials for texture in part.textures)]

    @property
    def tangent_uv_set(self) -> int | None:
        sets = [super().tangent_uv_set, *(part.tangent_uv_set for part in self.materials)]
        return next((number for number in sets if number is not None), None)

    def features(self) -> set[str]:
        return {"mixed"}.union(*(part.features() for part in self.materials))
