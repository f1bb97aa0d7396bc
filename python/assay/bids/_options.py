"""What an analysis is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

IGNORABLE = ("events", "stim", "physio")


@dataclass(frozen=True)
class Options:
    """The command's options, under the same names."""

    derivatives: Path
    output: Path
    task: str
    bids_dir: Path | None = None
    participant_label: Sequence[str] = ()
    space: str | None = None
    mask: Path | None = None
    atlas: Path | None = None
    regions: int = 50
    factors: int = 10
    confounds: Sequence[str] | None = None
    fd_threshold_mm: float = 0.5
    high_pass_hz: float = 1 / 128
    ignore: Sequence[str] = ()
    force: bool = False

    def __post_init__(self) -> None:
        for name in ("derivatives", "output", "bids_dir", "mask", "atlas"):
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, Path(path).absolute())
        limits = {
            "regions": (1, 2000),
            "factors": (1, 64),
            "fd_threshold_mm": (1e-3, float("inf")),
            "high_pass_hz": (0, 0.05),
        }
        for name, (low, high) in limits.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ValueError(f"The {name} must be from {low} to {high}, not {value}.")
        if unknown := set(self.ignore) - set(IGNORABLE):
            raise ValueError(f"Only {', '.join(IGNORABLE)} can be ignored, not {min(unknown)}.")
