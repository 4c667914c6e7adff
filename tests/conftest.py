import functools
import gc
import importlib
import os
import shutil
import signal
from pathlib import Path

import pytest

IN_CI = bool(os.environ.get("CI"))
# Idle threads of BLAS spin, and take the cores from the other worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)  # as the command does: compiling makes many objects and little garbage


# Files with a few long tests go first, so that no worker is left alone with them at the end.
_FIRST = (
    "test_vulkan",
    "test_waves",
    "test_photons",
    "test_calibration",
    "test_planted_faults",
    "test_released",
    "test_presets",
)
# Each worker compiles its own kernels, so files that need the same large ones go to the same worker.
_TOGETHER = {
    "test_mitsuba_rarities": "test_coats",
    "test_mix": "test_coats",
    "test_additive_emitters": "test_coats",
    "test_cases": "test_coats",
    "test_aovs": "test_released",
    "test_gltf_writer": "test_replicates",
    "test_converge": "test_calibration",
    "test_pbrt_pictures": "test_mitsuba_pictures",
    "test_layered": "test_textures",
    "test_bidirectional": "test_photons",
    "test_panes": "test_photons",
    "test_dispersion": "test_photons",
    "test_missing_light": "test_photons",
    "test_blending": "test_shading",
    "test_docs": "test_frames",
    "test_real_engines": "test_engines",
}
_SLOW_FIXTURES = {"device", "vulkan", "corpus", "mitsuba", "gl", "distributed", "oidn", "browser"}
_SLOW_FILES = (
    "test_planted_faults",
    "test_plugin",
    "test_choice",
    "test_selftest",
    "test_trust",
    "test_waves",
    "test_output",
    "test_report",
    "test_released",
    "test_machines",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in _FIRST)
    for item in items:
        name = item.path.stem
        group = "media" if item.get_closest_marker("media") else _TOGETHER.get(name, name)
        item.add_marker(pytest.mark.xdist_group(group))
        if not _SLOW_FIXTURES & set(item.fixturenames) and name not in _SLOW_FILES:
            item.add_marker(pytest.mark.quick)


def missing(what):
    """CI installs every oracle, so there a missing one is a failure."""
    (pytest.fail if IN_CI else pytest.skip)(what)


def installed(module):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        return missing(f"{module} is not installed ({error})")


@pytest.fixture(scope="session", autouse=True)
def _heeded_interrupts():
    """A job that a shell starts in the background ignores SIGINT, and so would the processes that it starts."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def _install_presets(module, monkeypatch):
    from tests.support import presets

    if not (module.get_closest_marker("exact_kernels") or os.environ.get("PATHTRACER_TEST_EXACT")):
        presets.install(
            monkeypatch, *(bool(module.get_closest_marker(name)) for name in ("photons", "media"))
        )


@pytest.fixture(scope="module", autouse=True)
def _shared_kernels(request):
    """For a whole module, so that its own fixtures have them too."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        _install_presets(request.node, monkeypatch)
        yield monkeypatch


@pytest.fixture(autouse=True)
def _own_kernels(request, _shared_kernels):
    """A test whose scene no other shares compiles its lean kernel sooner than another variant of a preset."""
    is_exact = request.node.get_closest_marker("exact_kernels")
    if is_exact:
        _shared_kernels.undo()
    yield
    if is_exact:
        _install_presets(request.node.getparent(pytest.Module), _shared_kernels)


@pytest.fixture(scope="session")
def corpus():
    """The folder of public test files."""
    if "PATHTRACER_CORPUS" not in os.environ:
        missing("PATHTRACER_CORPUS is not set")
    return Path(os.environ["PATHTRACER_CORPUS"])


@pytest.fixture(scope="session")
def device():
    """Holds one device for the whole run, so that every test shares its compiled kernels."""
    from pathtracer.compute import backend

    class Holder:
        pass

    holder = Holder()
    yield backend.acquire(holder, os.environ.get("PATHTRACER_TEST_DEVICE", "cpu")).name
    backend.release(holder)


@pytest.fixture(scope="session")
def mitsuba():
    mitsuba = installed("mitsuba")
    mitsuba.set_variant("scalar_rgb")
    return mitsuba


@pytest.fixture(scope="session")
def opencv():
    return installed("cv2")


@pytest.fixture(scope="session")
def distributed():
    return installed("distributed")


@pytest.fixture(scope="session")
def oidn():
    return installed("mitsuba_oidn")


@pytest.fixture(scope="session")
def vulkan():
    """For tests that start another process on Vulkan."""
    from tests.support.command import run_process

    if "vulkan" not in run_process("info", "--json").json["devices"]:
        missing("no Vulkan driver is installed")


@pytest.fixture(scope="session")
def browser():
    from tests.comparison.browsers.driver import FLAGS

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        missing("Chromium is not on PATH")
    with installed("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture(scope="session")
def engine(browser):
    """Gives three.js or Babylon.js by the name of its profile."""
    from tests.comparison.browsers.driver import FOLDER, Engine

    if not (FOLDER / "node_modules").is_dir():
        missing(f"the engines are not installed; run `npm ci --ignore-scripts` in {FOLDER}")
    return functools.cache(functools.partial(Engine, browser))


@pytest.fixture
def gl():
    """Each test has a context of its own, so that none depends on the state that another left."""
    from tools.opengl import new_context

    try:
        context = new_context()
    except Exception as error:  # moderngl raises nothing narrower
        missing(f"no OpenGL context ({error})")
    yield context
    context.release()
