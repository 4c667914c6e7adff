"""Writes movies as animated WebP, GIF or MP4."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pathtracer.errors import InputError, located
from pathtracer.formats.jpeg import over_white
from pathtracer.formats.webp import check_webp_size
from pathtracer.util.atomic import check_writable, replacing
from pathtracer.util.extras import imported

# These are the highest frame rates. A GIF counts in hundredths of a second, and browsers slow a frame of under two.
MOVIES = {".webp": 1000, ".gif": 50, ".mp4": 1000}
_TICKS = {".webp": 1, ".gif": 10}  # Each format counts time in ticks of this many milliseconds.
# These are in seconds. WebP has 24 bits for a frame's ticks, GIF 16, and MP4 31, with up to 20,000 ticks a second.
_LONGEST = {".webp": 2**24 // 1000, ".gif": 2**16 // 100, ".mp4": 100_000}


def check_movie(path: Path, fps: float) -> None:
    with located(path):
        if fps > (most := MOVIES[path.suffix.lower()]):
            raise InputError(f"holds at most {most} frames a second, not {fps:g}")
        if path.suffix.lower() == ".mp4":
            _av()
        check_writable(path)


def check_frames(path: Path, sizes: set[tuple[int, int]], count: int, fps: float) -> None:
    """Refuses frames that the format cannot hold. The limits of MP4 are its encoder's, so it gets a trial run."""
    suffix = path.suffix.lower()
    with located(path):
        if len(sizes) > 1:
            listed = " and ".join("{}x{}".format(*size) for size in sorted(sizes)[:2])
            raise InputError(f"its frames should all have one size, not {listed}")
        # Pillow joins equal frames into one, so a frame may last as long as the whole movie.
        if count / fps > (longest := _LONGEST[suffix]):
            raise InputError(f"lasts at most {longest:,} seconds, not {count / fps:,.0f}")
        for size in sizes:
            if suffix == ".webp":
                check_webp_size(size)
            elif suffix == ".mp4":
                try:
                    _write_mp4(io.BytesIO(), [np.zeros((*size[::-1], 3), np.uint8)] * 2, size, fps)
                except (_av().FFmpegError, ValueError) as error:
                    raise InputError(
                        f"H.264 cannot hold {size[0]}x{size[1]} pixels at {fps:g} frames a second ({error})"
                    ) from None


def write_movie(path: Path, frames: Iterator[Any], count: int, fps: float) -> None:
    """Writes `count` Pillow images. Only WebP keeps their alpha; the others lay them over white."""
    suffix, first = path.suffix.lower(), next(frames)

    def checked(frame: Any) -> Any:
        if frame.size != first.size:
            raise InputError("its frames should all have one size")
        return frame if suffix == ".webp" else over_white(frame)

    with located(path), replacing(path) as temporary:
        if suffix == ".mp4":
            with temporary.open("wb") as file:
                _write_mp4(file, map(checked, chain([first], frames)), first.size, fps)
            return
        starts = np.rint(np.arange(count + 1) * 1000 / fps / _TICKS[suffix]).astype(int) * _TICKS[suffix]
        timing = {"duration": np.diff(starts).tolist(), "loop": 0}
        checked(first).save(
            temporary, suffix[1:], save_all=True, append_images=map(checked, frames), quality=90, **timing
        )


def _av() -> Any:
    return imported("av", "video", "MP4")


def _write_mp4(file: BinaryIO, frames: Iterable[Any], size: tuple[int, int], fps: float) -> None:
    """Writes H.264 in 4:2:0, which players expect. That needs even sides, so a last row or column may be repeated."""
    av = _av()
    rate = (
        Fraction(fps).limit_denominator(1001) if fps >= 1 else 1 / Fraction(1 / fps).limit_denominator(1001)
    )
    with av.open(file, "w", format="mp4") as movie:
        labels = {"colorspace": "bt709", "color_primaries": "bt709", "color_trc": "iec61966-2-1"}
        stream = movie.add_stream("h264", rate, {"crf": "17"} | labels)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        for frame in frames:
            pixels = np.pad(np.asarray(frame), [(0, size[1] % 2), (0, size[0] % 2), (0, 0)], "edge")
            picture = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
                format="yuv420p", dst_colorspace="ITU709"
            )
            movie.mux(stream.encode(picture))
        movie.mux(stream.encode())
