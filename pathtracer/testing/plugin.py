"""The pytest plugin. It imports nothing heavy until one of its fixtures is used."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pathtracer.testing import places


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("pathtracer")
    group.addoption("--pathtracer-update", action="store_true", help="Store each frame as its golden image.")
    group.addoption(
        "--pathtracer-reports",
        metavar="DIR",
        help=f"Where the reports of failures go. Default: {places.DEFAULT_REPORTS} in the root folder.",
    )


def pytest_configure(config: pytest.Config) -> None:
    given = config.getoption("--pathtracer-reports")
    folder = config.invocation_params.dir / given if given else config.rootpath / places.DEFAULT_REPORTS
    places.report_folders.append(folder)


def pytest_unconfigure() -> None:
    places.report_folders.pop()


@pytest.fixture(scope="session")
def ground_truth(pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Any]:
    """Renders like `pathtracer.render`, and keeps each image in pytest's cache by its scene, settings and version."""
    from pathtracer.testing.cache import cached_render

    cache = getattr(pytestconfig, "cache", None)
    return partial(
        cached_render, cache.mkdir("pathtracer") if cache else tmp_path_factory.mktemp("pathtracer")
    )


@pytest.fixture
def golden_image(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`golden_image(frame, name=None, **options)` asserts that the frame matches the one stored for this test."""
    from pathtracer.testing.golden import Golden

    test = request.node.nodeid.partition("::")[2]
    folder = Path(request.path.parent, "golden", request.path.stem)
    return Golden(folder, test, updates=request.config.getoption("--pathtracer-update"))
