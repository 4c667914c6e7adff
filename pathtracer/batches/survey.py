"""Looks over all the frames of a batch before the first is rendered, for what is sure to go wrong later."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathtracer.analysis.classes import Label, class_labels
from pathtracer.batches.frames import Frame, FrameBuilder
from pathtracer.datasets import bop
from pathtracer.datasets.models import Shape, labelled_things
from pathtracer.errors import InputError, RefusedError
from pathtracer.options.resolve import resolve_options
from pathtracer.scene.scene import Scene

# These keys of a frame change neither its size, nor its classes, nor the files that it reads.
_IGNORED_KEYS = ("number", "time", "seed", "spp", "first_sample")


@dataclass
class Survey:
    """`shapes` has up to two different ones for each class, and `shapes_by_name` for scenes without classes."""

    sizes: set[tuple[int, int]] = field(default_factory=set)
    inputs: set[Path] = field(default_factory=set)
    labels: set[Label] = field(default_factory=set)
    projections: set[str] = field(default_factory=set)
    denoises: bool = False
    has_only_pinholes: bool = True
    shapes: dict[Label, list[Shape]] = field(default_factory=dict)
    shapes_by_name: dict[Label, list[Shape]] = field(default_factory=dict)

    def add_shapes(self, scene: Scene) -> None:
        by_name = not class_labels(scene)
        for thing in labelled_things(scene, by_name):
            known = (self.shapes_by_name if by_name else self.shapes).setdefault(thing.label, [])
            if not known or (len(known) == 1 and not known[0].matches(thing.shape)):
                known.append(thing.shape)


def survey(builder: FrameBuilder, frames: Iterable[Frame], with_shapes: bool = False) -> Survey:
    """Gathers what the frames need. One that cannot be built is left to fail in its turn, so the rest are rendered."""
    found, last = Survey(), None
    for frame in _distinct(frames):
        try:
            scene, keywords = builder.build(frame)
            found.inputs.update(scene.files)
            options = resolve_options(scene, keywords)
        except RefusedError:
            raise
        except InputError:
            continue
        found.sizes.add((options.window[2], options.window[3]))
        found.labels |= class_labels(scene)
        found.projections.add(options.camera.projection)
        found.denoises |= options.denoise
        found.has_only_pinholes &= bop.holds(options.camera)
        if with_shapes and scene is not last:
            found.add_shapes(last := scene)
    return found


def _distinct(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yields each different frame once, at the time of the first, so that an animation is read only once."""
    seen, start = set(), None
    for frame in frames:
        start = frame.get("time") if start is None else start
        key = frozenset(
            (name, value if isinstance(value, str | int | float | Path) else id(value))
            for name, value in frame.items()
            if name not in _IGNORED_KEYS
        )
        if key not in seen:
            seen.add(key)
            yield {**frame, "time": start} if frame.get("time") is not None else frame
