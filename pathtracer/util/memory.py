"""Measures memory, and refuses work that it cannot hold. A small render is spared the import of psutil."""

from pathtracer.errors import DeviceError

_SURELY_FREE = 2**27


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def check_memory(needed: int, what: str) -> None:
    """Raises a DeviceError unless `needed` bytes are free. The figure should not be an overestimate."""
    if needed > _SURELY_FREE:
        import psutil

        free = psutil.virtual_memory().available + psutil.swap_memory().free
        if needed > free:
            raise DeviceError(
                f"{what} needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free"
            )
