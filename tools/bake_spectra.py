"""Tabulates what the Mitsuba and pbrt readers need to turn spectra into colours.

    pip install colour-science
    python -m tools.bake_spectra

The observer (1931, 2 degrees) and the illuminants are the CIE's, as colour-science holds them. The conductors
are colours of the measurements (Palik, Handbook of Optical Constants of Solids; luxpop.com) that Mitsuba ships.
"""

import json
from pathlib import Path

import colour
import mitsuba
import numpy as np

from pathtracer.formats.foreign.properties import read_spectrum
from pathtracer.images import spectra

ILLUMINANTS = {name: name for name in ("A", "D50", "D60", "D65")} | {f"F{n}": f"FL{n}" for n in range(1, 13)}
IN_PBRT = ("Ag", "Al", "Au", "Cu", "MgO", "TiO2")
# Mitsuba has no brass. These are the colours of pbrt-v4's `metal-CuZn-eta` and `metal-CuZn-k`.
BRASS = [[0.4184, 0.5201, 1.1229], [3.6679, 2.6806, 1.7712]]


def rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def write(tables: dict[str, object]) -> None:
    text = json.dumps(tables).replace('], "', '],\n"').replace(": {", ": {\n")
    spectra.TABLE_FILE.write_text(text + "\n")
    spectra.tables.cache_clear()


def main() -> None:
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"][spectra.TABULATED].T
    sources = {name: colour.SDS_ILLUMINANTS[theirs] for name, theirs in ILLUMINANTS.items()}
    lights = {
        name: rounded(np.interp(spectra.TABULATED, s.wavelengths, s.values)) for name, s in sources.items()
    }
    tables: dict[str, object] = {"observer": list(map(rounded, observer)), "illuminants": lights}
    write(tables)
    folder = Path(mitsuba.__file__).parent / "data" / "ior"
    measured = {
        name: [read_spectrum(folder / f"{name}.{part}.spd") for part in ("eta", "k")]
        for name in sorted(path.name.removesuffix(".k.spd") for path in folder.glob("*.k.spd"))
    }
    # Mitsuba's RGB variants weigh a named conductor by a flat spectrum. pbrt's are seen in daylight.
    for_mitsuba = {name: [rounded(part.as_light()) for part in parts] for name, parts in measured.items()}
    for_pbrt = {name: [rounded(part.as_surface()) for part in measured[name]] for name in IN_PBRT}
    write(tables | {"mitsuba conductors": for_mitsuba, "pbrt conductors": for_pbrt | {"CuZn": BRASS}})


if __name__ == "__main__":
    main()
