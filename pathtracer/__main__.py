"""The entry point of the `pathtracer` command."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Importing and compiling make many objects and little garbage.


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from pathtracer.formats.models import start_reader

    for word in sys.argv[2:]:
        start_reader(word)
    from pathtracer import cli

    cli.main()


if __name__ == "__main__":
    main()
