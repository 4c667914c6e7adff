"""Keeps the files that label a batch's folder as a dataset up to date with its manifest."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathtracer.analysis.classes import categories
from pathtracer.batches.bop_folder import BopFolder
from pathtracer.batches.files import BatchFiles, keep_as_old, write_json
from pathtracer.batches.manifest import Manifest
from pathtracer.batches.survey import Survey
from pathtracer.datasets import bop, coco, nerf
from pathtracer.datasets.entries import Entry, file_name
from pathtracer.errors import InputError, collecting_warnings, located, some_names, warn
from pathtracer.util.atomic import check_writable

_MALFORMED = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Formats:
    """The formats that a batch was asked for. Without `splits`, the folder keeps those that it has."""

    coco: bool
    transforms: bool
    bop: bool
    splits: Sequence[int] | None

    def check(self, written: BatchFiles) -> None:
        if self.splits is not None and nerf.checked_splits(self.splits) and not self.transforms:
            raise InputError(f"splits: are for {nerf.FILE}; ask for that too")
        if (self.coco or self.transforms or self.bop) and not written.are_kept:
            raise InputError("a dataset needs an output with #### in its name")

    def may_need_models(self, folder: Path) -> bool:
        return self.bop or (folder / bop.FOLDER / bop.INFO_FILE).exists()


class Datasets:
    """Writes the files that were asked for, and those that an earlier batch wrote in the same folder."""

    def __init__(self, written: BatchFiles, manifest: Manifest, asked: Formats) -> None:
        self._folder, self._manifest, self._formats = written.folder, manifest, asked
        self._numbers: dict[str, int] = {}
        self._splits: Sequence[int] = nerf.DEFAULT_SPLITS
        self._ours: set[str] = set()
        self._read_earlier(manifest.names())
        self._splits = self._splits if asked.splits is None else nerf.checked_splits(asked.splits)
        self._asked = {coco.FILE: asked.coco} | dict.fromkeys(
            [nerf.FILE, *nerf.SPLIT_FILES], asked.transforms
        )
        self._names = [name for name, is_asked in self._asked.items() if is_asked or name in self._ours]
        folder = BopFolder(written, manifest)
        self.bop = folder if asked.bop or folder.is_ours else None
        self._numbers = folder.class_numbers | self._numbers

    def _read_earlier(self, images: set[str]) -> None:
        with suppress(*_MALFORMED):
            earlier = json.loads((self._folder / coco.FILE).read_bytes())
            if {image["file_name"] for image in earlier["images"]} <= images:
                self._numbers = {str(each["name"]): int(each["id"]) for each in earlier["categories"]}
                self._ours |= {coco.FILE} if earlier["info"] == coco.INFO else set()
        for name in nerf.FILE, *nerf.SPLIT_FILES:
            with suppress(*_MALFORMED):
                earlier = json.loads((self._folder / name).read_bytes())
                if nerf.is_ours(name, earlier, images):
                    self._ours.add(name)
                    self._splits = nerf.checked_splits(earlier.get("splits", self._splits))

    @property
    def options(self) -> dict[str, Any]:
        """Gives the keywords with which each frame must be rendered."""
        return {"silhouettes": True} if self.bop else {"annotate": True} if coco.FILE in self._names else {}

    def check(self, found: Survey, replaced: Iterable[Path], displace: int) -> None:
        """Refuses what these files could not hold. The frames whose files are `replaced` no longer count."""
        for name in self._names:
            with located(self._folder / name):
                check_writable(self._folder / name)
        staying = self._manifest.others(replaced) if self._names or self.bop else []
        if self._formats.transforms:
            projections = found.projections | {nerf.projection_of(e) for e in staying if "intrinsics" in e}
            if projections - nerf.CAMERA_MODELS.keys() or len(projections) > 1:
                raise InputError(f"{nerf.FILE} holds only perspective cameras, or only fisheyes")
        if coco.FILE in self._names:
            with collecting_warnings():  # These warnings are given when the file is written.
                categories(found.labels | coco.labels_of(staying), self._numbers)
        if self._formats.bop and not found.has_only_pinholes:
            raise InputError(
                "BOP holds only perspective cameras without distortion, since its readers project by K alone; "
                "--coco and --transforms hold those with it"
            )
        if self.bop and displace:
            raise InputError(f"displace: the models in {self._folder / bop.FOLDER} would not be displaced")
        if self.bop:
            self.bop.check(found, staying, self._numbers)

    def write(self, has_new_frames: bool) -> None:
        names = [name for name in self._names if has_new_frames or self._asked[name]]
        frames = self._manifest.frames() if names or self.bop else []
        if self.bop:
            self.bop.write(frames)
        if frames and coco.FILE in names:
            held = self._held(
                coco.FILE, frames, ["annotations" in e for e in frames], "were rendered without --coco"
            )
            self._write(coco.FILE, coco.document(held, self._numbers))
        if frames and (names := [name for name in names if name != coco.FILE]):
            kinds = [nerf.projection_of(entry) if "intrinsics" in entry else None for entry in frames]
            kind = max(nerf.CAMERA_MODELS, key=kinds.count)
            held = self._held(names[0], frames, [each == kind for each in kinds], f"have no {kind} camera")
            for name in names:
                self._write(name, nerf.document(name, held, self._splits))

    def _held(self, name: str, frames: list[Entry], fits: list[bool], cause: str) -> list[Entry]:
        if lacking := [file_name(entry) for entry, is_held in zip(frames, fits, strict=True) if not is_held]:
            warn(f"{self._folder / name} leaves out {some_names(lacking)}, which {cause}")
        return [entry for entry, is_held in zip(frames, fits, strict=True) if is_held]

    def _write(self, name: str, document: dict[str, Any]) -> None:
        if name not in self._ours and (self._folder / name).exists():
            keep_as_old(self._folder / name)
        write_json(self._folder / name, document)
