from pathtracer.compute.backend import reason_of, verbose

__all__ = ["reason_of", "verbose"]
