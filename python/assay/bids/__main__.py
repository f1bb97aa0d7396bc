"""The command `assay-bids`, in the form of a BIDS App."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import assay.bids
from assay import _core
from assay._series import open_cluster
from assay.bids._options import IGNORABLE, Options

_BYTES_FOR_A_WORKER = 3 << 30
_EXAMPLE = "assay-bids study/derivatives/fmriprep study/derivatives/assay group --task movie"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "assay-bids",
        description="Maps what people's brains share in a task, and when each region responds.",
        epilog=f"Example: {_EXAMPLE}",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("derivatives", help="fMRIPrep's output folder")
    parser.add_argument("output", help="the folder for the maps and the report")
    parser.add_argument("level", choices=["group"], help="the level of analysis")
    parser.add_argument("--version", action="version", version=assay.__version__)
    add = parser.add_argument_group("Input").add_argument
    add("--task", required=True, metavar="NAME", help="the task to analyse")
    add(
        "--bids-dir",
        metavar="FOLDER",
        help="the raw dataset; by default, the one around the derivatives",
    )
    add("--participant-label", "--participant_label", nargs="+", metavar="LABEL", help="only these")
    add(
        "--space",
        metavar="NAME",
        help="such as MNI152NLin6Asym:res-2 or fsLR, if there are several",
    )
    add(
        "--mask",
        metavar="FILE",
        help="the places to use; by default, the atlas's or fMRIPrep's masks",
    )
    add("--atlas", metavar="FILE", help="the regions whose lags are measured")
    add("--ignore", nargs="+", choices=IGNORABLE, help="recordings to leave out")
    add = parser.add_argument_group("Analysis").add_argument
    add(
        "--regions",
        type=int,
        metavar="N",
        help=f"regions to make without an atlas ({Options.regions})",
    )
    add("--factors", type=int, metavar="N", help=f"shared time courses ({Options.factors})")
    add(
        "--confounds",
        nargs="*",
        metavar="NAME",
        help="columns to regress out, such as 'rot_*'; by default, motion, CSF and white matter",
    )
    add(
        "--fd-threshold",
        dest="fd_threshold_mm",
        type=float,
        metavar="MM",
        help=f"censor volumes that moved more ({Options.fd_threshold_mm})",
    )
    add(
        "--high-pass",
        dest="high_pass_hz",
        type=float,
        metavar="HZ",
        help="remove slower drifts (1/128)",
    )
    add = parser.add_argument_group("Running").add_argument
    add(
        "--workers",
        "--n_cpus",
        type=int,
        default=None,
        metavar="N",
        help="local Dask workers; 0 runs without Dask",
    )
    add(
        "--scheduler",
        default=None,
        metavar="ADDRESS",
        help="a Dask cluster that sees the same files",
    )
    add("--force", action="store_true", help="write into a folder that holds other files")
    add("--json", action="store_true", default=False, help="print one JSON object")
    return parser


@contextmanager
def _client(scheduler: str | None, workers: int | None) -> Iterator[tuple[Any, int]]:
    """And the threads for each task."""
    if scheduler is not None:
        from distributed import Client

        with Client(scheduler) as client:
            yield client, 1
    elif workers == 0:
        yield None, 0
    else:
        usual = max(1, min(_core.count_threads(), _core.available_memory() // _BYTES_FOR_A_WORKER))
        count = usual if workers is None else workers
        with open_cluster(None, count, count) as (client, share):
            yield client, share["threads"]


def main(arguments: Sequence[str] | None = None) -> int:
    given = vars(_parser().parse_args(arguments))
    _, scheduler, workers, as_json = map(given.pop, ("level", "scheduler", "workers", "json"))
    try:
        options = Options(**given)
        with _client(scheduler, workers) as (client, threads):
            summary = assay.bids.analyse(
                options, client, threads, lambda text: print(text, file=sys.stderr)
            )
    except (ValueError, OSError, MemoryError) as error:
        print(f"assay-bids: {error or 'There is not enough memory.'}", file=sys.stderr)
        return 2
    except ImportError as error:
        print(f"assay-bids: {error}. Install assay[fmri].", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    for text in summary["warnings"]:
        print(f"warning: {text}", file=sys.stderr)
    counts = f"{summary['supported_regions']} of {summary['regions']} regions"
    text = f"{counts} have a lag. The report is {options.output / summary['report']}."
    print(json.dumps(summary, indent=2) if as_json else text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
