from pathtracer.compute.backend import require_trust, restartable, unchecked

__all__ = ["require_trust", "restartable", "unchecked"]
