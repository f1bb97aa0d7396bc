"""From an fMRIPrep folder to brain maps. It needs the extra `fmri`."""

from typing import TYPE_CHECKING

from assay.bids._options import Options

if TYPE_CHECKING:
    from assay.bids._analysis import analyse

__all__ = ["Options", "analyse"]


def __getattr__(name: str) -> object:
    """The command can give its help, or name what is missing, without those packages."""
    if name != "analyse":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from assay.bids._analysis import analyse

    return analyse
