"""Keeps the files that label a batch's folder as a dataset up to date with its manifest."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from pathtracer.analysis.classes import Label, categories
from pathtracer.batches.manifest import Manifest
from pathtracer.datasets import coco, nerf
from pathtracer.datasets.entries import file_name
from pathtracer.errors import InputError, collecting_warnings, located, some_names, warn
from pathtracer.util.atomic import check_writable, replacing

_MALFORMED = (OSError, ValueError, LookupError, TypeError, RecursionError)


class Datasets:
    """Writes the files that were asked for, and those that an earlier batch wrote in the same folder."""

    def __init__(self, folder: Path, manifest: Manifest, has_coco: bool, has_transforms: bool) -> None:
        self._folder, self._manifest = folder, manifest
        self._numbers: dict[str, int] = {}
        self._ours: set[str] = set()
        with suppress(*_MALFORMED):
            earlier = json.loads((folder / coco.FILE).read_bytes())
            if {image["file_name"] for image in earlier["images"]} <= manifest.names():
                self._numbers = {str(each["name"]): int(each["id"]) for each in earlier["categories"]}
                self._ours |= {coco.FILE} if earlier["info"] == coco.INFO else set()
        with suppress(*_MALFORMED):
            earlier = json.loads((folder / nerf.FILE).read_bytes())
            if {frame["file_path"] for frame in earlier["frames"]} <= manifest.names():
                self._ours |= {nerf.FILE} if earlier["camera_model"] == nerf.CAMERA_MODEL else set()
        self._asked = {coco.FILE: has_coco, nerf.FILE: has_transforms}
        self._names = [name for name, is_asked in self._asked.items() if is_asked or name in self._ours]
        self.needs_annotations = coco.FILE in self._names

    def check(self, labels: set[Label], projections: set[str], replaced: Iterable[Path]) -> None:
        """Refuses what these files could not hold. The frames whose files are `replaced` no longer count."""
        for name in self._names:
            with located(self._folder / name):
                check_writable(self._folder / name)
        if self._asked[nerf.FILE] and projections - {"perspective"}:
            raise InputError(f"{nerf.FILE} holds only perspective cameras")
        if self.needs_annotations:
            with collecting_warnings():  # These warnings are given when the file is written.
                categories(labels | coco.labels_of(self._manifest.others(replaced)), self._numbers)

    def write(self, has_new_frames: bool) -> None:
        names = [name for name in self._names if has_new_frames or self._asked[name]]
        frames = self._manifest.frames() if names else []
        for name in names if frames else []:
            path, needed = self._folder / name, "annotations" if name == coco.FILE else "intrinsics"
            if lacking := [file_name(entry) for entry in frames if needed not in entry]:
                cause = "were rendered without --coco" if name == coco.FILE else "have no perspective camera"
                warn(f"{path} leaves out {some_names(lacking)}, which {cause}")
            entries = [entry for entry in frames if needed in entry]
            document = coco.document(entries, self._numbers) if name == coco.FILE else nerf.document(entries)
            with located(path):
                if name not in self._ours and path.exists():
                    spares = (path.with_stem(f"{path.stem}.old-{number}") for number in count(1))
                    kept = path.rename(next(spare for spare in spares if not spare.exists()))
                    warn(f"{path} did not describe the frames of this manifest, and is now {kept}")
                with replacing(path) as temporary:
                    temporary.write_text(json.dumps(document), encoding="utf-8")
