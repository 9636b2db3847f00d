"""Fast, checked tabular reinforcement learning.

Importing gridrl registers its Gymnasium environments. Everything else, Numba included, loads on first use.
"""

__version__ = "0.1.0"

import lazy_loader

from gridrl.envs import registry

registry.register()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
