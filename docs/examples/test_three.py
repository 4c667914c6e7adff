import shutil
from urllib.parse import unquote, urlsplit

from playwright.sync_api import sync_playwright

from pathtracer.testing import assert_matches


def test_three_draws_the_model(tmp_path):
    with sync_playwright() as playwright:
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
        page.route("**/*", lambda route: route.fulfill(path=unquote(urlsplit(route.request.url).path)[1:]))
        page.goto("http://localhost/three.html")
        page.locator("canvas").screenshot(path=tmp_path / "frame.png")
    assert_matches(tmp_path / "frame.png", "model.gltf", engine="three.js", shadows=False)
