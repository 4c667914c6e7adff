"""The manual's examples. `python -m tools.manual WHEEL` prints the tutorial as a Bash script that installs that wheel.

A block with `title="NAME"` is a file for the reader to save. A command ends with `# exit code N` unless that is 0.
"""

import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

DOCS = Path(__file__).parents[1] / "docs"
_BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```$', re.M | re.S)
_INSTALLING = ("python3 -m venv ", "source ", "pip install ")


class Command(NamedTuple):
    line: str
    exit_code: int

    @property
    def installs(self) -> bool:
        return self.line.startswith(_INSTALLING)


class Block(NamedTuple):
    language: str
    title: str
    text: str

    def commands(self) -> list[Command]:
        lines = [
            re.fullmatch(r"(.*?)(?: +# (?:exit code (\d+))?.*)?", line) for line in self.text.splitlines()
        ]
        return [Command(line[1], int(line[2] or 0)) for line in lines]


def blocks(page: str) -> list[Block]:
    return [Block(*parts) for parts in _BLOCK.findall((DOCS / page).read_text(encoding="utf-8"))]


def python_blocks(page: str) -> list[str]:
    return [block.text for block in blocks(page) if block.language == "python"]


def tutorial_script(wheel: str | None = None) -> str:
    """Without a wheel it installs nothing."""
    lines = ["set -ex"]
    for block in blocks("tutorial.md"):
        if block.title:
            lines.append(f"cat >{block.title} <<'END'\n{block.text}END")
        for command in block.commands() if block.language == "sh" else ():
            if not command.installs:
                lines.append(f"code=0; {command.line} || code=$?; test $code = {command.exit_code}")
            elif wheel:
                is_pip = command.line.startswith("pip")
                lines.append(f"pip install -q {shlex.quote(wheel)}" if is_pip else command.line)
    return "\n".join(lines)


if __name__ == "__main__":
    print(tutorial_script(str(Path(sys.argv[1]).resolve())))
