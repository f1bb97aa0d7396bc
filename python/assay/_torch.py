"""Passes PyTorch's tensors to the kernels. Imported only once a tensor has been seen."""

import ctypes
from collections.abc import Sequence

import torch
from torch.utils.dlpack import to_dlpack

from assay import _tensors

# Kernels run on PyTorch's own threads, if it was built with OpenMP. They spin between its
# operators, so threads of ours would have to fight them for the cores.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
OPENMP = None if _parallel is None else ctypes.cast(_parallel, ctypes.c_void_p).value


def export(value: object) -> object:
    return to_dlpack(value) if isinstance(value, torch.Tensor) else value


def empty(shape: Sequence[int], type_name: str) -> torch.Tensor:
    """PyTorch's own large tensors are on small, fresh pages, which are slow to fill."""
    dtype = getattr(torch, type_name)
    return torch.from_numpy(_tensors.empty(shape, f"i{dtype.itemsize}")).view(dtype)
