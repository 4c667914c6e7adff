"""Writes the pack as files that another engine can render."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pathtracer.conformance.case import Case
from pathtracer.conformance.pack import FORMAT_VERSION, select
from pathtracer.conformance.report import expectations
from pathtracer.errors import InputError, located
from pathtracer.formats.save import save
from pathtracer.util.atomic import replacing


def export(folder: str | os.PathLike[str], scenes: Iterable[str] = ()) -> list[Path]:
    """Write NAME.glb and NAME.json for the named scenes, or for all. Returns the JSON files."""
    cases = select(scenes)
    folder = Path(folder)
    with located(folder):
        if folder.exists() and not folder.is_dir():
            raise InputError("is not a folder")
        folder.mkdir(parents=True, exist_ok=True)
    return [_export_case(case, folder) for case in cases]


def _export_case(case: Case, folder: Path) -> Path:
    model, path = folder / f"{case.name}.glb", folder / f"{case.name}.json"
    save(case.scene.replace(environment=None), model, strict=True)
    description = {
        "format_version": FORMAT_VERSION,
        "name": case.name,
        "failure": case.failure,
        "model": model.name,
        "environment": _environment(case, folder),
        "size": case.size,
        "max_bounces": case.max_bounces,
        "needs": case.needs,
        "regions": expectations(case),
    }
    with located(path), replacing(path) as temporary:
        temporary.write_text(json.dumps(description, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    return path


def _environment(case: Case, folder: Path) -> dict[str, Any]:
    assert case.scene.environment is not None
    radiance = case.scene.environment.radiance
    if radiance.size == 3:
        return {"color": radiance.ravel().astype(float).round(7).tolist(), "map": None}
    path = folder / f"{case.name}.environment.hdr"
    _write_hdr(path, radiance)
    return {"color": None, "map": path.name}


def _write_hdr(path: Path, radiance: np.ndarray) -> None:
    import OpenImageIO

    output = OpenImageIO.ImageOutput.create("hdr")
    header = OpenImageIO.ImageSpec(radiance.shape[1], radiance.shape[0], 3, "float")
    with located(path), replacing(path) as temporary:
        if not (output.open(str(temporary), header) and output.write_image(radiance) and output.close()):
            raise OSError(output.geterror())
