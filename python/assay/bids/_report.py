"""One page that needs no other file."""

import base64
import io
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from assay.bids._cleaning import Person
from assay.bids._shared import Courses
from assay.bids._spaces import Array, Space

_SHOWN_FACTORS = 3
_SHOWN_RUNS = 4
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% }
table { border-collapse: collapse }
th, td { padding: 0.15em 0.9em; text-align: right }
tr:nth-child(even) { background: #8881 }
.warning { border-left: 4px solid #d90; padding-left: 0.8em }
"""


@dataclass
class Findings:
    people: list[Person]
    courses: Courses
    loadings: Array
    prediction: Array
    scores: dict[str, float]  # each person's mean held-out correlation
    lag: Array
    lag_meaning: str
    regions: pd.DataFrame
    physiology: pd.DataFrame
    warnings: list[str]


def _picture(figure: Figure, caption: str) -> str:
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    data = base64.b64encode(png.getvalue()).decode()
    return (
        f'<p>{escape(caption)}</p><img src="data:image/png;base64,{data}" alt="{escape(caption)}">'
    )


def _table(table: pd.DataFrame) -> str:
    shown = table.reset_index().rename(columns=lambda name: str(name).replace("_", " "))
    return str(shown.to_html(index=False, border=0, na_rep="", float_format="{:.3g}".format))


def _draw_courses(courses: Courses) -> Figure:
    shown = list(courses.items())[:_SHOWN_RUNS]
    figure = Figure(figsize=(11, 0.6 + 1.5 * len(shown)), layout="constrained")
    for panel, (name, series) in zip(
        figure.subplots(len(shown), squeeze=False)[:, 0], shown, strict=True
    ):
        for k, column in enumerate(series.values.T[:_SHOWN_FACTORS]):
            panel.plot(series.times, column, linewidth=0.8, label=f"factor {k + 1}")
        panel.set_ylabel(name, parse_math=False)
    figure.axes[0].legend(
        ncols=_SHOWN_FACTORS, frameon=False, loc="lower right", bbox_to_anchor=(1, 1)
    )
    figure.supxlabel("Time (s)", fontsize=10)
    return figure


def _reach(values: Array) -> float:
    finite = np.abs(values[np.isfinite(values)])
    return max(float(np.quantile(finite, 0.995)), 1e-3) if finite.size else 1


def make_report(task: str, found: Findings, space: Space) -> str:
    background = np.mean([person.mean for person in found.people], axis=0)
    lags = found.lag[np.isfinite(found.lag)]
    low, high = (lags.min() - 0.25, lags.max() + 0.25) if lags.size else (0, 1)
    people = pd.DataFrame(
        [
            {
                "participant": person.name,
                "runs": len(person.scans),
                "volumes": sum(scan.volumes for scan in person.scans),
                "censored": sum(scan.volumes - len(scan.times) for scan in person.scans),
                "held-out correlation": found.scores[person.name],
            }
            for person in found.people
        ]
    ).set_index("participant")
    parts = [
        f"<h1>Shared responses in the task {escape(task)}</h1>",
        *(f'<p class="warning">{escape(text)}</p>' for text in found.warnings),
        "<h2>Held-out prediction</h2>",
        _picture(
            space.draw(
                found.prediction, background, cmap="magma", vmin=0, vmax=_reach(found.prediction)
            ),
            "Each person's signal is predicted from other people and the stimuli, at times that "
            "the model never saw. This is the mean correlation.",
        ),
        "<h2>Lag</h2>",
        _picture(
            space.draw(found.lag, background, cmap="viridis", vmin=low, vmax=high),
            f"{found.lag_meaning} A region is grey where the data do not support its lag.",
        ),
        _table(found.regions),
        "<h2>Shared time courses</h2>",
        _picture(_draw_courses(found.courses), "These are the factors on which people agree most."),
    ]
    for k, column in enumerate(found.loadings.T[:_SHOWN_FACTORS]):
        reach = _reach(column)
        figure = space.draw(column, background, cmap="RdBu_r", vmin=-reach, vmax=reach)
        parts.append(_picture(figure, f"These are the mean loadings of factor {k + 1}."))
    if len(found.physiology):
        parts += ["<h2>Physiology</h2>", _table(found.physiology)]
    parts += ["<h2>Participants</h2>", _table(people)]
    head = f'<meta charset="utf-8"><title>{escape(task)}</title><style>{_STYLE}</style>'
    body = "\n".join(parts)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
