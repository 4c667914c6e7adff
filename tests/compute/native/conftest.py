import pytest

from pathtracer.compute.native import compilers


@pytest.fixture
def broken_compiler(monkeypatch, tmp_path):
    """An empty cache, and no compiler that starts."""
    monkeypatch.setenv("PATHTRACER_CACHE", str(tmp_path))
    monkeypatch.setattr(compilers, "_pool", compilers._Pool())
    monkeypatch.setattr(compilers, "COMMAND", [str(tmp_path / "missing")])
