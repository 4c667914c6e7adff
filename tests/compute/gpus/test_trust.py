"""What a trial makes of its child process, and how long that is remembered."""

import sys
import time
from pathlib import Path

import pytest

from pathtracer.compute.gpus import trial, trust
from pathtracer.compute.gpus.trust import driver_of  # before `driver` replaces it

DAY = 86400


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    def install(name):
        monkeypatch.setattr(trust, "driver_of", lambda _: name)

    install("Card, 1.0")
    return install


@pytest.fixture
def wait(monkeypatch):
    now = time.time()
    return lambda seconds: monkeypatch.setattr(trust.time, "time", lambda: now + seconds)


@pytest.mark.parametrize(
    ("script", "outcome", "problem"),
    [
        ("end()", "pass", ""),
        ("end(False)", "wrong", "gave a wrong picture in the check 'a'"),
        ("find(outcome='error', problem='failed')", "error", "failed"),
        ("pass", "crash", "crashed in the check 'a' (exit status 0)"),
        ("find(check='a', passed=True); os.kill(os.getpid(), 9)", "crash", "crashed in the check 'b'"),
        ("end(); os._exit(3)", "crash", "crashed after the last check (exit status 3)"),
        ("open(findings, 'a').write('{\"che'); os._exit(3)", "crash", "crashed in the check 'a'"),
    ],
)
def test_outcomes(child, script, outcome, problem):
    child(script)
    found = trial.run_trial("metal", ["a", "b"])
    assert (found.outcome, found.problem[: len(problem) or None]) == (outcome, problem)


def test_a_child_that_hangs_is_ended(child, monkeypatch):
    child("time.sleep(1000)")
    monkeypatch.setattr(trial, "SECONDS_PER_CHECK", 0.2)
    assert trust.objection("metal").startswith("did not answer")


def test_a_child_that_cannot_start(monkeypatch, tmp_path):
    monkeypatch.setattr(trial, "COMMAND", [str(tmp_path / "absent")])
    assert trust.objection("metal").startswith("could not be tested")


def test_a_frozen_program_does_not_start_itself_again(child, monkeypatch):
    runs = child("end()")
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    assert trust.objection("metal") and runs() == 0


@pytest.mark.parametrize("passed", [True, False])
def test_an_answer_is_kept_for_its_driver_and_version(child, driver, wait, monkeypatch, passed):
    runs = child(f"end({passed})")
    first = trust.objection("cuda")
    wait(1000 * DAY)
    assert (trust.objection("cuda"), bool(first), runs()) == (first, not passed, 1)
    driver("Card, 1.1")
    assert (trust.objection("cuda"), runs()) == (first, 2)
    monkeypatch.setattr(trust, "__version__", "99")
    assert (trust.objection("cuda"), runs()) == (first, 3)


@pytest.mark.parametrize(
    ("script", "name"),
    [("os._exit(1)", "Card"), ("find(outcome='error', problem='busy')", "Card"), ("end()", None)],
)
def test_a_transient_fault_and_an_unknown_driver_are_tried_again_later(child, driver, wait, script, name):
    runs = child(script)
    driver(name)
    for seconds, expected in (0, 1), (60, 1), (2 * DAY, 2):
        wait(seconds)
        trust.objection("cuda")
        assert runs() == expected


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"outcome": "pass", "time": null}'])
def test_a_damaged_record_is_replaced(child, records, damage):
    runs = child("end(False)")
    trust.objection("cuda")
    (record,) = filter(Path.is_file, records.iterdir())
    record.write_bytes(damage)
    assert trust.objection("cuda") and trust.objection("cuda") and runs() == 2


def test_a_folder_that_cannot_be_written_is_no_error(child, monkeypatch):
    child("end()")
    monkeypatch.setenv("PATHTRACER_CACHE", "/dev/null/caches")
    assert trust.objection("cuda") == ""


@pytest.mark.parametrize(
    ("script", "name"), [("print('A, 5.1'); print('B, 5.1')", "A, 5.1; B, 5.1"), ("exit(9)", None)]
)
def test_the_name_of_a_driver(monkeypatch, script, name):
    monkeypatch.setitem(trust._QUERIES, "cuda", [sys.executable, "-c", script])
    assert driver_of("cuda") == name
