"""Writes docs/options.md from the declarations of the options: `python -m tools.options_page`."""

from collections.abc import Iterable
from pathlib import Path

from pathtracer.options.declaration import Keywords
from pathtracer.options.path import PathKeywords
from pathtracer.options.raster import RasterKeywords
from pathtracer.options.view import ViewKeywords

_INTRODUCTION = """# Options

<!-- Written by `python -m tools.options_page`. -->

Each is a flag, and a keyword in Python: `--max-bounces 1` is `max_bounces=1`, `--size 640x360` is `size=(640, 360)`,
and `--aov depth` is `aovs=["depth"]`. A camera may there be a `Camera`. [Rendering](rendering.md#options) has the
flags for the scene, the device and the output.

| Changes | Meaning |
|---|---|
| bias | the image is no longer the true one, and `compare` says so of such a reference |
| picture | it is another image. Renders that differ in this, or in a bias, cannot be merged |
| samples | only the noise. Renders that differ in this can be merged, but one cannot resume the other |
"""


def _table(title: str, keywords: type[Keywords], shared: Iterable[str] = ()) -> str:
    lines = [f"\n## {title}\n", "| Flag | Default | Changes | Meaning |", "|---|---|---|---|"]
    for name, option in keywords.options().items():
        if name not in shared:
            flag = option.flag_for(name)
            usage = f"`{flag} {option.metavar}`" if option.metavar else f"`{flag}`, `--no-{flag[2:]}`"
            meaning = option.help + f" [More]({option.see})" * bool(option.see)
            cells = (
                usage.replace("|", "\\|"),
                keywords.default_text(name),
                option.effect.value.replace("other", ""),
                meaning,
            )
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def page() -> str:
    shared = ViewKeywords.options()
    tables = _table("Both renderers", ViewKeywords), _table("The path tracer", PathKeywords, shared)
    return _INTRODUCTION + "".join(tables) + _table("The rasterizer", RasterKeywords, shared)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "options.md").write_text(page(), encoding="utf-8")
