"""Draws frames with real engines in headless Chromium. Files reach a page through Playwright, with no server."""

import base64
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import numpy as np

FOLDER = Path(__file__).parent
PAGES = {"three.js": "three.html", "babylon": "babylon.html"}
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_ORIGIN = "http://localhost"


def url_of(path):
    return _ORIGIN + quote(Path(path).resolve().as_posix())


def _serve(route):
    address = urlsplit(route.request.url)
    path = Path(unquote(address.path))
    if f"{address.scheme}://{address.netloc}" == _ORIGIN and path.is_file():
        route.fulfill(path=path)
    else:
        route.abort()


class Engine:
    """One page, which keeps its prefiltered skies from frame to frame."""

    def __init__(self, browser, name):
        self.name, self._page, self._errors = name, browser.new_page(), []
        self._page.route("**/*", _serve)
        self._page.on("pageerror", lambda error: self._errors.append(error.message))
        self._page.on("console", lambda line: line.type == "error" and self._errors.append(line.text))
        self._page.goto(url_of(FOLDER / PAGES[name]))

    def frame(self, model, size, sky=None, patches=(), change="", **options):
        """Gives the canvas's 8-bit RGB, or floats if it is `linear`, or None if a patch fits none of the shaders.

        `patches` are pairs of a text in the shaders and its replacement, and `change` is JavaScript for the scene.
        """
        defaults = {"background": True, "shadows": False, "antialias": False, "linear": False, "skySize": 128}
        inputs = {"model": url_of(model), "size": size, "sky": sky and url_of(sky)}
        found = self._page.evaluate(
            "options => frame(options)", defaults | options | inputs | {"patches": patches, "change": change}
        )
        assert self._errors == []
        pixels = np.frombuffer(base64.b64decode(found["pixels"]), {1: np.uint8, 4: np.float32}[found["type"]])
        return None if found["unused"] else pixels.reshape(*size[::-1], 4)[::-1, :, :3]
