"""Names a device's driver, without starting the device."""

import platform
import subprocess

_QUERIES = {
    "cuda": ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"],
    "metal": ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"],
}
_SECONDS_TO_ANSWER = 10


def driver_of(device: str) -> str | None:
    """The hardware and its driver's version, if known. Metal's is that of the system; Vulkan's is never known."""
    if device not in _QUERIES:
        return None
    try:
        lines = subprocess.check_output(
            _QUERIES[device], stderr=subprocess.DEVNULL, errors="replace", timeout=_SECONDS_TO_ANSWER
        ).splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return "; ".join(lines) + (f", macOS {platform.mac_ver()[0]}" if device == "metal" else "")
