"""An offline path tracer that says how true its pictures are.

`__init__.pyi` lists the public names. Each is imported on first use, so that the pytest plugin costs nothing to a
test run that does not use it.
"""

import lazy_loader

from pathtracer.util import timing as _timing  # noqa: F401  # This starts the clock for a command's `seconds`.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
