from dataclasses import replace

import pytest

from pathtracer.compute import backend
from pathtracer.compute.gpus import trust
from pathtracer.rendering import renderer
from pathtracer.selftest import checks, report
from tests.support.command import run


def test_the_cpu_passes(capfd):
    ran = run(capfd, "selftest", "--device", "cpu", "--json")
    assert (ran.code, ran.json["verdict"], ran.json["device"]) == (0, "pass", "cpu"), ran.out
    assert [found["check"] for found in ran.json["checks"]] == list(report.CHECKS)
    assert ran.json["paths_per_second"]["cpu"] > 0


def test_a_gpu_is_timed_beside_the_cpu_and_trusted_again(child, capfd):
    child("end(False)")
    assert trust.objection("cuda")
    runs = child("end()")
    ran = run(capfd, "selftest", "--device", "cuda")
    assert ran.code == 0 and "cuda      50\ncpu       2\n" in ran.out
    assert (trust.objection("cuda"), runs()) == ("", 2)


def test_a_crash_is_reported_with_its_output(child, capfd):
    child("print('no such shader', flush=True); end() if device == 'cpu' else os._exit(6)")
    ran = run(capfd, "selftest", "--device", "cuda")
    assert ran.code == 1 and "no such shader" in ran.out and "FAIL: device 'cuda' crashed" in ran.out
    assert trust.objection("cuda").startswith("crashed")


def test_a_device_that_is_unknown_or_missing(capfd):
    absent = next(name for name in ("cuda", "metal") if not backend.is_present(name))
    assert [run(capfd, "selftest", "--device", name).code for name in ("cdua", absent)] == [2, 4]


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        (trust.FIRST_CHECK, lambda rgb, _: 0.9 * rgb),
        (trust.FIRST_CHECK, lambda rgb, _: rgb * float("nan")),
        ("repeatability", lambda rgb, count: rgb * (1 + 1e-6 * count)),
    ],
)
def test_a_check_finds_wrong_pixels(device, monkeypatch, check, spoil):
    render, images = renderer.Renderer.render, []

    def spoiled(self, **options):
        images.append(image := render(self, **options))
        return replace(image, rgb=spoil(image.rgb, len(images)))

    monkeypatch.setattr(renderer.Renderer, "render", spoiled)
    assert not checks.run_check(check, device)["passed"]
