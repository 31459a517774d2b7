"""Reads the data back out of a matplotlib figure, in the form of E2B's chart types."""
from __future__ import annotations

import re
import sys
from typing import Any, Dict

from matplotlib import category, dates
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.patches import PathPatch, Wedge

from runcage_display import MAX_VALUES

Chart = Dict[str, Any]


def counts_periods(axis: Any) -> bool:
    """pandas plots a regular time series by the numbers of its periods."""
    return type(axis.get_major_locator()).__name__ == "TimeSeries_DateLocator"


def date_at(axis: Any, position: float) -> Any:
    if counts_periods(axis):
        return sys.modules["pandas"].Period(ordinal=int(position), freq=axis.axes.freq).to_timestamp()
    return dates.num2date(position)


def scale_of(axis: Any) -> str:
    if isinstance(axis.get_major_locator(), dates.DateLocator) or counts_periods(axis):
        return "datetime"
    if isinstance(axis.units, category.UnitData):
        return "categorical"
    return str(axis.get_scale())


def values_on(axis: Any, positions: Any) -> list[Any]:
    """Turns positions on an axis back into the dates, names or numbers that were plotted."""
    numbers = [float(position) for position in positions]
    if len(numbers) > MAX_VALUES // 2:
        raise ValueError(f"it has more than {MAX_VALUES} values")
    scale = scale_of(axis)
    if scale == "datetime":
        return [date_at(axis, number).isoformat() if number == number else None for number in numbers]
    names = tick_names(axis) if scale == "categorical" else {}
    return [names.get(number, number) for number in numbers]


def tick_labels(axis: Any) -> list[str]:
    return [str(label) for label in axis.get_major_formatter().format_ticks(axis.get_majorticklocs())]


def tick_names(axis: Any) -> dict[float, str]:
    return dict(zip(axis.get_majorticklocs(), tick_labels(axis)))


def name_near(names: dict[float, str], position: float) -> str:
    """The bars or boxes of a group stand around its tick."""
    return names[min(names, key=lambda tick: abs(tick - position))] if names else f"{position:g}"


def label_of(artist: Any, otherwise: str) -> str:
    """matplotlib's own labels start with an underscore."""
    label = str(artist.get_label() or "_")
    return otherwise if label.startswith("_") else label


def describe_labels(axes: Any) -> Chart:
    """A unit is what ends a label in brackets, as in "Time (s)"."""
    chart: Chart = {}
    for name, label in (("x", axes.get_xlabel()), ("y", axes.get_ylabel())):
        unit = re.search(r"[(\[]([^()\[\]]+)[)\]]\s*$", label)
        chart[f"{name}_label"] = label or None
        chart[f"{name}_unit"] = unit[1] if unit else None
    return chart


def describe_points(axes: Any, kind: str, series: list[tuple[str, Any]]) -> Chart:
    chart: Chart = {"type": kind, **describe_labels(axes)}
    for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
        chart[f"{name}_scale"] = scale_of(axis)
        chart[f"{name}_ticks"] = values_on(axis, axis.get_majorticklocs())
        chart[f"{name}_tick_labels"] = tick_labels(axis)
    chart["elements"] = [
        {"label": label, "points": list(zip(values_on(axes.xaxis, xy[:, 0]), values_on(axes.yaxis, xy[:, 1])))}
        for label, xy in series
    ]
    return chart


def describe_lines(axes: Any) -> Chart | None:
    """A line that is not in the data's coordinates is a guide, such as axhline draws."""
    lines = [line for line in axes.lines if line.get_transform() == axes.transData and len(line.get_xydata())]
    if not lines:
        return None
    kind = "scatter" if all(line.get_linestyle() == "None" for line in lines) else "line"
    return describe_points(axes, kind, [(label_of(x, f"Line {i}"), x.get_xydata()) for i, x in enumerate(lines)])


def describe_scatter(axes: Any) -> Chart | None:
    groups = [group for group in axes.collections if isinstance(group, PathCollection)]
    series = [(label_of(x, f"Group {i}"), x.get_offsets().astype(float)) for i, x in enumerate(groups)]
    return describe_points(axes, "scatter", series) if series else None


def describe_bars(axes: Any) -> Chart | None:
    elements = []
    for index, group in enumerate(x for x in axes.containers if isinstance(x, BarContainer)):
        is_upright = group.orientation != "horizontal"
        axis = axes.xaxis if is_upright else axes.yaxis
        is_named = scale_of(axis) == "categorical" or type(axis.get_major_locator()).__name__ == "FixedLocator"
        names = tick_names(axis) if is_named else {}
        for bar in group:
            middle = bar.get_x() + bar.get_width() / 2 if is_upright else bar.get_y() + bar.get_height() / 2
            is_date = scale_of(axis) == "datetime"
            elements.append({
                "label": values_on(axis, [middle])[0] if is_date else name_near(names, middle),
                "group": label_of(group, f"Group {index}"),
                "value": float(bar.get_height() if is_upright else bar.get_width()),
            })
    return {"type": "bar", **describe_labels(axes), "elements": elements} if elements else None


def describe_pie(axes: Any) -> Chart | None:
    elements = [
        {"label": label_of(wedge, ""), "angle": float(abs(wedge.theta2 - wedge.theta1)), "radius": float(wedge.r)}
        for wedge in axes.patches
        if isinstance(wedge, Wedge)
    ]
    return {"type": "pie", "elements": elements} if elements else None


def find_boxes(axes: Any, along: int) -> list[Chart]:
    """A box plot leaves only plain lines. `along` is the coordinate that holds the values, 0 for x.

    Each box has two whiskers, which lie on its middle and start at its ends. Its caps, its median and its
    outliers follow them, up to the next box."""
    across = 1 - along
    lines = [line for line in axes.lines if len(line.get_xydata())]
    outlines = [line.get_xydata() for line in lines if len(line.get_xydata()) in (5, 11)]
    outlines += [patch.get_path().vertices for patch in axes.patches if isinstance(patch, PathPatch)]
    names = tick_names(axes.yaxis if across else axes.xaxis)
    boxes = []
    for outline in outlines:
        middle = (outline[:-1, across].min() + outline[:-1, across].max()) / 2
        own = [line for line in lines if abs(line.get_xydata()[:, across].mean() - middle) < 1e-6]
        strokes = [x.get_xydata() for x in own if x.get_linestyle() != "None" and len(x.get_xydata()) == 2]
        whiskers = [xy[:, along] for xy in strokes if xy[0, across] == xy[1, across]]
        bars = [xy[0, along] for xy in strokes if xy[0, across] != xy[1, across] and xy[0, along] == xy[1, along]]
        if len(whiskers) != 2 or not bars or (outline[0] != outline[-1]).any() and len(outline) == 5:
            continue
        dots = [x.get_xydata()[:, along] for x in own if x.get_linestyle() == "None" and x.get_marker() != "^"]
        boxes.append({
            "label": name_near(names, middle),
            "min": float(whiskers[0][1]),
            "first_quartile": float(whiskers[0][0]),
            "median": float(bars[2] if len(bars) > 2 else bars[0]),
            "third_quartile": float(whiskers[1][0]),
            "max": float(whiskers[1][1]),
            "outliers": [float(value) for values in dots for value in values],
        })
    return boxes


def describe_boxes(axes: Any) -> Chart | None:
    elements = find_boxes(axes, 1) or find_boxes(axes, 0)
    return {"type": "box_and_whisker", **describe_labels(axes), "elements": elements} if elements else None


def describe_axes(axes: Any) -> Chart:
    """Lines come last, since the other kinds have lines too: whiskers, error bars or a trend."""
    kinds = (describe_pie, describe_boxes, describe_bars, describe_scatter, describe_lines)
    chart = next(filter(None, (kind(axes) for kind in kinds)), {"type": "unknown", "elements": []})
    return {"title": axes.get_title() or None, **chart}


def describe(figure: Any) -> Chart:
    charts = [describe_axes(axes) for axes in figure.axes if axes.get_label() != "<colorbar>"]
    title = figure._suptitle.get_text() if figure._suptitle else None
    if sum(len(x.get("points", ())) for chart in charts for x in chart["elements"]) > MAX_VALUES // 2:
        raise ValueError(f"it has more than {MAX_VALUES} values")
    if len(charts) == 1:
        return {**charts[0], "title": charts[0]["title"] or title}
    return {"type": "superchart" if charts else "unknown", "title": title, "elements": charts}
