from pathtracer.compute.native import request, target
from pathtracer.compute.native.request import Request
from pathtracer.packed.features import BsdfFeatures, Features


def test_the_key_follows_the_features_the_source_and_the_processor(tmp_path, monkeypatch):
    def key(**features):
        return Request("module", "kernel", (Features(BsdfFeatures(**features)),), 8).key()

    (source := tmp_path / "bsdf" / "lobes.py").parent.mkdir()
    source.write_text("a = 1")
    monkeypatch.setattr(request, "toolchain", request.toolchain.__wrapped__)
    monkeypatch.setattr(request, "_PACKAGE", tmp_path)
    keys = [key(), key(glossy=True), key(code_hash="mine")]
    assert key() == keys[0]
    source.write_text("a = 2")
    keys.append(key())
    monkeypatch.setattr(target, "processor", lambda: ("another", ""))
    keys.append(key())
    assert len(set(keys)) == 5


def test_the_packages_that_the_key_leaves_out_have_no_kernel_code():
    for package in request._WITHOUT_KERNELS:
        sources = [path.read_text() for path in (request._PACKAGE / package).rglob("*.py")]
        assert sources and not any("@kernel" in text or "@ti.func" in text for text in sources), package
