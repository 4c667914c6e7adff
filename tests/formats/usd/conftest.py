import pytest

import pathtracer as pt
from tests.support.usd_stage import write


@pytest.fixture
def stage(tmp_path):
    """Gives a function that writes prims to a file, and loads it strictly."""

    def load(*prims, meta="metersPerUnit = 1", **options):
        return pt.load(write(tmp_path / "stage.usda", *prims, meta=meta), **{"strict": True} | options)

    return load
