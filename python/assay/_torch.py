"""Passes PyTorch's tensors to the kernels. Imported only once a tensor has been seen."""

from collections.abc import Sequence

import torch
from torch.utils.dlpack import to_dlpack

from assay import _tensors


def export(value: object) -> object:
    return to_dlpack(value) if isinstance(value, torch.Tensor) else value


def empty(shape: Sequence[int], type_name: str) -> torch.Tensor:
    """NumPy asks for huge pages and PyTorch does not, so its fresh memory is slower to fill."""
    dtype = getattr(torch, type_name)
    return torch.from_numpy(_tensors.empty(shape, f"i{dtype.itemsize}")).view(dtype)
