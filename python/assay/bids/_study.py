"""Finding a task's runs in a folder of derivatives."""

from dataclasses import dataclass
from pathlib import Path

from assay.bids._files import entities_of, inherited, read_json, sidecar
from assay.bids._options import Options

CIFTI = "_bold.dtseries.nii"
_ENDINGS = (CIFTI, "_desc-preproc_bold.nii.gz", "_desc-preproc_bold.nii")
_OF_A_SPACE = ("space", "cohort", "res", "den")
_USUAL_SPACE = "MNI152NLin2009cAsym"


@dataclass(frozen=True)
class Run:
    bold: Path
    entities: dict[str, str]
    sidecar: dict[str, object]
    confounds: Path | None

    @property
    def participant(self) -> str:
        return f"sub-{self.entities['sub']}"

    @property
    def label(self) -> str:
        """What tells it from its participant's other runs."""
        common = {"sub", "task", "desc", *_OF_A_SPACE}
        own = [f"{key}-{x}" for key, x in self.entities.items() if key not in common]
        return "_".join(own) or "run-1"


def space_of(path: Path) -> str:
    entities = entities_of(path)
    return "_".join(f"{key}-{entities[key]}" for key in _OF_A_SPACE if key in entities)


def _choose_space(paths: list[Path], options: Options) -> str:
    spaces = sorted({space_of(path) for path in paths})
    likely = spaces
    if options.space is not None:
        wanted = "space-" + options.space.removeprefix("space-").replace(":", "_")
        likely = [name for name in spaces if f"{name}_".lower().startswith(f"{wanted}_".lower())]
    elif len(spaces) > 1:
        guide = options.atlas or options.mask
        on_surface = guide is not None and guide.name.endswith((".dlabel.nii", ".dscalar.nii"))
        likely = sorted({space_of(x) for x in paths if x.name.endswith(CIFTI) == on_surface})
        likely = [name for name in likely if _USUAL_SPACE in name] or likely
    if len(likely) != 1:
        choices = ", ".join(name.removeprefix("space-") or "(none)" for name in spaces)
        raise ValueError(f"{options.derivatives} has the spaces {choices}; give one as --space.")
    return likely[0]


def find_raw_dataset(options: Options) -> Path:
    """The one that is given, or linked, or that holds the derivatives; or else those themselves."""
    root = options.derivatives
    if options.bids_dir is not None:
        if not options.bids_dir.is_dir():
            raise ValueError(f"{options.bids_dir} is not a folder.")
        return options.bids_dir
    description = root / "dataset_description.json"
    links = read_json(description).get("DatasetLinks") if description.exists() else None
    likely = [root / "sourcedata/raw"]
    if isinstance(links, dict) and isinstance(links.get("raw"), str):
        likely.insert(0, root / links["raw"].removeprefix("file://"))
    likely += [up.parent for up in (root, root.parent) if up.name == "derivatives"]
    return next(
        (path for path in likely if any(path.glob("sub-*")) or any(path.glob("task-*"))), root
    )


def find_runs(options: Options, raw: Path, warnings: list[str]) -> list[Run]:
    root, task = options.derivatives, options.task.removeprefix("task-")
    folders = [*root.glob("sub-*/func"), *root.glob("sub-*/ses-*/func")]
    scans = sorted(
        path for folder in folders for x in _ENDINGS for path in folder.glob(f"sub-*{x}")
    )
    paths = [
        x for x in scans if entities_of(x).get("task") == task and "echo" not in entities_of(x)
    ]
    if not paths:
        tasks = sorted({entities_of(path).get("task", "") for path in scans})
        has = f"it has the tasks {', '.join(tasks)}" if tasks else "give fMRIPrep's output folder"
        raise ValueError(f"{root} has no preprocessed scan of the task {task}; {has}.")
    space = _choose_space(paths, options)
    wanted = {f"sub-{name.removeprefix('sub-')}" for name in options.participant_label}
    runs: dict[tuple[str, str], Run] = {}
    for path in (path for path in paths if space_of(path) == space):
        entities = entities_of(path)
        tables = [
            table
            for ending in ("_regressors.tsv", "_timeseries.tsv")
            for table in inherited(root, entities | {"desc": "confounds"}, f"confounds{ending}")
        ]
        fields = sidecar(raw, entities, "bold") | sidecar(root, entities, "bold")
        run = Run(path, entities, fields, tables[-1] if tables else None)
        if wanted and run.participant not in wanted:
            continue
        if (other := runs.setdefault((run.participant, run.label), run)) is not run:
            raise ValueError(f"{other.bold} and {path} are the same run; remove one.")
    listed = wanted or {path.name for path in root.glob("sub-*") if path.is_dir()}
    if absent := sorted(listed - {participant for participant, _ in runs}):
        warnings.append(f"There is no scan of this task for {', '.join(absent)}.")
    if not runs:
        raise ValueError(f"{root} has no scan of the task {task} for those participants.")
    return list(runs.values())
