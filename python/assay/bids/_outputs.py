"""A folder of BIDS derivatives, which appears only when the analysis is done."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import assay
from assay.bids._files import read_json
from assay.bids._options import Options
from assay.bids._spaces import Array, Space

_DESCRIPTION = "dataset_description.json"
_NAME = "assay-bids"
_FORMAT_VERSION = 1
_SCRATCH = ".assay-"


def _check_folder(options: Options, raw: Path) -> None:
    folder = options.output
    if folder.resolve() in (options.derivatives.resolve(), raw.resolve()):
        raise ValueError(f"{folder} is an input; choose another folder for the output.")
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder.")
    if options.force or all(path.name.startswith(_SCRATCH) for path in folder.glob("*")):
        return
    described = read_json(folder / _DESCRIPTION) if (folder / _DESCRIPTION).exists() else {}
    if described.get("Name") != _NAME:
        raise ValueError(f"{folder} holds other files; choose an empty folder, or give --force.")


class Outputs:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.staged = scratch / "outputs"

    def path(self, name: str) -> Path:
        (self.staged / name).parent.mkdir(parents=True, exist_ok=True)
        return self.staged / name

    def write_json(self, name: str, fields: dict[str, object]) -> None:
        self.path(name).write_text(json.dumps(fields, indent=2) + "\n", "utf-8")

    def write_map(
        self, stem: str, space: Space, values: Array, outside: float = 0, **fields: object
    ) -> None:
        space.write(self.path(f"{stem}_statmap{space.extension}"), values, outside)
        self.write_json(f"{stem}_statmap.json", fields)

    def write_table(self, stem: str, table: pd.DataFrame, **fields: object) -> None:
        table.to_csv(self.path(f"{stem}.tsv"), sep="\t", na_rep="n/a", float_format="%.6g")
        self.write_json(f"{stem}.json", fields)


@contextmanager
def staged_outputs(options: Options, raw: Path) -> Iterator[Outputs]:
    """Its scratch folder is within the output, where a cluster's workers can reach it too."""
    _check_folder(options, raw)
    folder = options.output
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
        outputs = Outputs(Path(scratch))
        yield outputs
        outputs.write_json(
            _DESCRIPTION,
            {
                "Name": _NAME,
                "BIDSVersion": "1.10.0",
                "DatasetType": "derivative",
                "GeneratedBy": [{"Name": _NAME, "Version": assay.__version__}],
                "FormatVersion": _FORMAT_VERSION,
            },
        )
        moves = {
            path: folder / path.relative_to(outputs.staged)
            for path in outputs.staged.rglob("*")
            if path.is_file()
        }
        for target in moves.values():
            is_guarded = target.is_symlink() or (
                target.exists() and not target.stat().st_mode & stat.S_IWUSR
            )
            if is_guarded and not options.force:
                raise ValueError(
                    f"{target} is a link or write-protected; move it, or give --force."
                )
        for path, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, target)
