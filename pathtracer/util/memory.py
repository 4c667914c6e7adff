"""Refuses work that the machine has no memory for, before the system would kill the process."""

from pathtracer.errors import DeviceError

_SURELY_FREE = 2**27


def check_memory(needed: int, what: str) -> None:
    """Raises a DeviceError unless `needed` bytes are free. The figure should not be an overestimate."""
    if needed > _SURELY_FREE:
        import psutil

        free = psutil.virtual_memory().available + psutil.swap_memory().free
        if needed > free:
            raise DeviceError(
                f"{what} needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free"
            )
