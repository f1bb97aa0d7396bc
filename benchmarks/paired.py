"""One row of a benchmark table, from a comparison by the harness."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

from assay import qualify

HEADER = "| Work | assay | Peer | Speed-up (95% interval) | Verdict |\n|---|---|---|---|---|"
# An idle thread pool spins for a while, and would slow whatever ran next.
SETTLE_SECONDS = 0.1


def side(name: str, work: Callable[[], object], *files: Path) -> qualify.Side:
    def run() -> None:
        time.sleep(SETTLE_SECONDS)
        with qualify.stage("work"):
            work()

    return qualify.Side(run, name, files=files)


def compare(
    options: argparse.Namespace, work: str, peer: qualify.Side, ours: qualify.Side, calls: int = 1
) -> None:
    """The peers' outputs are not ours, so only time is compared; fits are checked on the truth."""
    plan = qualify.Plan(
        peer, ours, name=work, gate=None, stage="work", pairs=options.pairs, timeout_s=3600
    )
    record = qualify.compare(plan, record=options.data / "records")
    if record.interval is None or record.verdict == "disqualified":
        raise SystemExit(str(record))
    estimate = record.cases[0]["estimate"]
    middle, high, low = (
        f"{1 / ratio:.{2 if ratio > 0.01 else 0}f}" for ratio in (record.ratio, *record.interval)
    )
    cells = [
        work,
        f"{estimate['candidate_s'] / calls:.3g} s",
        f"{peer.name}: {estimate['baseline_s'] / calls:.3g} s",
        f"{middle}x ({low} to {high})",
        record.verdict,
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
