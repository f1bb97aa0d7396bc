"""Multislice ptychography: a specimen's phase in depth, from a 4D-STEM scan and three numbers.

Every pair is (row, column). A bad value raises `ValueError`, and a bad type `TypeError`.
"""

from assay.ptycho._engine import Ptychography
from assay.ptycho._results import Result, load_result
from assay.ptycho._series import Outcome, series

__all__ = ["Outcome", "Ptychography", "Result", "load_result", "series"]
