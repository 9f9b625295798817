"""Optical-flow warping, bilateral grids and channel shifts on JIT-compiled GPU and CPU kernels.

The public API is what `__all__` lists here and in `warpcli.ops` (NumPy), `warpcli.nn` (torch),
`warpcli.flow` (both), `warpcli.io` (files) and `warpcli.jobs` (whole videos and folders).
Every other module is internal.
"""

from warpcli.errors import WarpcliError

__all__ = ["WarpcliError", "__version__"]
__version__ = "0.1.0"
