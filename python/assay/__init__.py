"""Fast numerical engines that prove their results.

Each part loads on first use, so a program pays only for the ones it needs.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from assay import _core

if TYPE_CHECKING:
    from assay import density, io, msrm, ple, ptycho, qualify, ssb

__all__ = ["density", "io", "msrm", "ple", "ptycho", "qualify", "ssb"]
__version__: str = _core.version()


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"assay.{name}")
    raise AttributeError(f"module 'assay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
