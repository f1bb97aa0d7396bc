"""Writes a simulated study as fMRIPrep would leave it, without assay."""

import gzip
import json
from pathlib import Path

import nibabel
import numpy as np
from msrm_scenes import red_noise
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from scipy.stats import gamma

STEP, START, FINE = 1.5, 0.7, 0.05
# By region. The last one ignores the task.
PEAKS = {1: 3.5, 2: 5.0, 3: 7.0, 4: None}
SPACE = "space-MNI152NLin2009cAsym_res-2"
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
AFFINE = np.array([[-8.0, 0, 0, 44], [0, 8, 0, -52], [0, 0, 8, -20], [0, 0, 0, 1]])


def make_atlas(shape=(12, 14, 8)):
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    return np.where(x**2 + y**2 + z**2 < 1.1, 1 + (x > 0) + 2 * (y > 0), 0).astype(np.int16)


def grayordinates(places):
    """Two hemispheres, each with a medial wall that is left out."""
    half = places // 2
    sides = (("CortexLeft", half), ("CortexRight", places - half))
    left, right = (
        nibabel.cifti2.BrainModelAxis.from_surface(np.arange(count) + 5, count + 5, name)
        for name, count in sides
    )
    return left + right


def write_events(path, rng, clock):
    onsets = np.cumsum(rng.uniform(4, 14, len(clock)))
    onsets = onsets[onsets < clock[-1] - 5]
    kinds, durations = rng.integers(2, size=len(onsets)), rng.choice([1.0, 2.5], len(onsets))
    rows = zip(onsets, durations, np.array(["face", "house"])[kinds], strict=True)
    text = "".join(f"{a:.3f}\t{b}\t{c}\t{rng.uniform():.2f}\n" for a, b, c in rows)
    path.write_text("onset\tduration\ttrial_type\tresponse_time\n" + text)
    within = (clock >= onsets[:, None]) & (clock < (onsets + durations)[:, None])
    return (1 - 0.4 * kinds) @ within


def respond(drive, shape):
    response = fftconvolve(drive, shape(np.arange(0, 40, FINE)))[: len(drive)]
    return (response - response.mean()) / response.std()


def bold_shape(peak):
    """A little narrower than the canonical one, with a deeper undershoot."""
    return lambda t: gamma.pdf(t - peak + 3.5, 6, scale=0.7) - gamma.pdf(t - peak, 9) / 4


def write_recording(stem, columns, rate, start):
    table = np.column_stack(list(columns.values()))
    with gzip.open(f"{stem}.tsv.gz", "wt") as file:
        np.savetxt(file, table, "%.4f", "\t")
    fields = {"SamplingFrequency": rate, "StartTime": start, "Columns": list(columns)}
    Path(f"{stem}.json").write_text(json.dumps(fields))


def write_physiology(stem, rng, clock, drive):
    sweat = respond(drive, lambda t: (t > 2) * (np.exp((2 - t) / 3) - np.exp((2 - t) / 0.7)))
    times = np.arange(-7, clock[-1], 0.1)
    columns = {
        "skin_conductance": np.interp(times, clock, sweat) + red_noise(rng, len(times), 0.98),
        "respiratory": np.sin(1.6 * times) * (2 + 0.3 * red_noise(rng, len(times), 0.99)),
        "trigger": 0 * times,
    }
    write_recording(stem, columns, 10, -7)


def write_scan(stem, rng, labels, signals, gains, cifti):
    volumes, inside = signals.shape[1], labels > 0
    motion = red_noise(rng, (volumes, 6), 0.9)
    jumps = rng.random(volumes) < 0.04
    own = np.column_stack([motion, red_noise(rng, (volumes, 3), 0.85), np.linspace(0, 5, volumes)])
    patterns = gaussian_filter(rng.normal(1, 8, (*labels.shape, own.shape[1])), (2, 2, 2, 0))
    values = patterns[inside].astype("f4") @ own.T.astype("f4")
    values += 2 * rng.standard_normal(values.shape, "f4")
    values += gains[:, None].astype("f4") * signals[labels[inside]]
    values[:, jumps] += 40 * rng.standard_normal((len(values), jumps.sum()), "f4")
    values = 900 + 5 * values
    values[:, 0] += 300
    values[0] = 0
    moved = ["n/a", *np.where(jumps, 1.4, 0.1)[1:]]
    rows = zip(*motion.T, moved, np.arange(volumes) == 0, strict=True)
    header = "\t".join([*MOTION, "framewise_displacement", "non_steady_state_outlier00"])
    lines = ["\t".join(map(str, [*row[:-1], int(row[-1])])) for row in rows]
    Path(f"{stem}_desc-confounds_timeseries.tsv").write_text("\n".join([header, *lines]) + "\n")
    if cifti:
        name = f"{stem}_space-fsLR_den-91k_bold"
        axes = nibabel.cifti2.SeriesAxis(0, STEP, volumes), grayordinates(len(values))
        nibabel.Cifti2Image(values.T, axes).to_filename(f"{name}.dtseries.nii")
    else:
        name = f"{stem}_{SPACE}_desc-preproc_bold"
        whole = np.zeros((*labels.shape, volumes), np.int16)
        whole[inside] = values
        nibabel.Nifti1Image(whole, AFFINE).to_filename(f"{name}.nii.gz")
        mask = nibabel.Nifti1Image(inside.astype(np.uint8), AFFINE)
        mask.to_filename(f"{stem}_{SPACE}_desc-brain_mask.nii.gz")
    Path(f"{name}.json").write_text(json.dumps({"RepetitionTime": STEP, "StartTime": START}))


def write_study(
    root, *, people=5, runs=2, volumes=200, stimulus="events", cifti=False, labels=None, seed=0
):
    """The stimulus is "events", the "own events" of each person, a "recording", or "hidden".

    The last person lacks the last run. Returns the derivatives' folder, and the atlas.
    """
    rng = np.random.default_rng(seed)
    labels = make_atlas() if labels is None else labels
    clock, derivatives = np.arange(0, volumes * STEP, FINE), root / "derivatives/fmriprep"
    derivatives.mkdir(parents=True)
    gains = rng.uniform(0.5, 1.5, (people, (labels > 0).sum()))
    for run in range(1, runs + 1):
        shared = root / f"task-film_run-{run}"
        if stimulus == "events":
            drive = write_events(Path(f"{shared}_events.tsv"), rng, clock)
        else:
            drive = np.abs(red_noise(rng, len(clock), np.exp(-FINE / 3)))
        if stimulus == "recording":
            write_recording(f"{shared}_stim", {"loudness": np.r_[np.zeros(60), drive]}, 20, -3)
        for person in range(people - (run == runs > 1)):
            name = f"sub-{person + 1:02}"
            stems = [x / name / f"func/{name}_task-film_run-{run:02}" for x in (root, derivatives)]
            for stem in stems:
                stem.parent.mkdir(parents=True, exist_ok=True)
            if stimulus == "own events":
                drive = write_events(Path(f"{stems[0]}_events.tsv"), rng, clock)
            if stimulus == "events":
                write_physiology(f"{stems[0]}_physio", rng, clock, drive)
            signals = np.zeros((len(PEAKS) + 1, volumes), "f4")
            for label, peak in PEAKS.items():
                fine = respond(drive, bold_shape(peak)) if peak else 0 * clock
                signals[label] = np.interp(START + STEP * np.arange(volumes), clock, fine)
            write_scan(stems[1], rng, labels, signals, gains[person], cifti)
    atlas = root / ("atlas.dlabel.nii" if cifti else "atlas.nii.gz")
    if cifti:
        table = {label: (str(label), (1, 0, 0, 1)) for label in PEAKS}
        axes = nibabel.cifti2.LabelAxis(["atlas"], [table]), grayordinates((labels > 0).sum())
        nibabel.Cifti2Image(labels[labels > 0][None], axes).to_filename(atlas)
    else:
        finer = labels.repeat(2, 0).repeat(2, 1).repeat(2, 2)
        halves = nibabel.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3)
        nibabel.Nifti1Image(finer, AFFINE @ halves).to_filename(atlas)
    return derivatives, atlas
