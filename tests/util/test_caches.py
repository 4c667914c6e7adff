import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from pathtracer.util.caches import DiskCache

cache = DiskCache("kernels")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PATHTRACER_CACHE", str(tmp_path))
    return tmp_path / "kernels"


def test_a_damaged_or_misplaced_entry_is_not_read(folder):
    cache.write("a", b"code" * 30)
    whole = (folder / "a").read_bytes()
    assert cache.read("a") == b"code" * 30
    (folder / "b").write_bytes(whole)
    assert cache.read("b") is None
    for damaged in b"", whole[:30], whole[:-1], whole[:90] + b"x" + whole[91:]:
        (folder / "a").write_bytes(damaged)
        assert cache.read("a") is None
    cache.write("a", b"new")
    assert cache.read("a") == b"new"


def test_a_folder_that_others_can_write_is_not_used(folder):
    cache.write("a", b"code")
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o770)
    cache.write("b", b"code")
    assert (cache.read("a"), [path.name for path in folder.iterdir()]) == (None, ["a"])


def test_the_entries_that_were_used_last_are_kept(folder):
    cache = DiskCache("kernels", 3500)
    for age, key in enumerate("abc"):
        cache.write(key, bytes(1000))
        os.utime(folder / key, (age, age))
    cache.read("a")
    cache.write("d", bytes(1000))
    assert sorted([path.name for path in folder.iterdir()]) == ["a", "c", "d"]


def test_readers_never_see_half_an_entry():
    codes = [bytes([value]) * 2**18 for value in range(4)]
    cache.write("a", codes[0])

    def write_and_read(code):
        cache.write("a", code)
        return cache.read("a")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, codes * 10)) <= set(codes)
