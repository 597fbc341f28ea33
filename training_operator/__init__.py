"""A Kubernetes operator for distributed ML training, and the controller library under it.

What the manual shows of this package and of `training_operator.testing` keeps working in later
releases. All else is private. `__init__.pyi` lists the exports, and each is loaded on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
