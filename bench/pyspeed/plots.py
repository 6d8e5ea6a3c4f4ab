"""Draws the forward SVD's times from the JSON of bsvd-speed or of this script."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from .reports import Record, is_timed


class Line(NamedTuple):
    """What the points of one line have in common."""

    solver: str
    # 0 on a GPU, and None for a library's default on the CPU.
    threads: int | None


# For each title of a panel and each line, y by x.
Panels: TypeAlias = dict[str, dict[Line, dict[int, float]]]

# Okabe and Ito's colours, which colour-blind readers can tell apart, and one brown.
FRAMEWORKS = {
    "torch": ("PyTorch", "#cc79a7"),
    "jax": ("JAX", "#56b4e9"),
    "cupy": ("CuPy", "#009e73"),
    "numpy": ("NumPy", "#000000"),
}
STYLES = {
    "bsvd": ("bsvd from C", "#0072b2"),
    **{f"bsvd, {x}": (f"bsvd from {name}", colour) for x, (name, colour) in FRAMEWORKS.items()},
    "gesvdj": ("cuSOLVER gesvdj", "#d55e00"),
    "gesvda": ("cuSOLVER gesvda", "#e69f00"),
    "gesvd": ("LAPACK gesvd", "#d55e00"),
    "gesdd": ("LAPACK gesdd", "#e69f00"),
    "eigen": ("Eigen JacobiSVD", "#009e73"),
    "bdcsvd": ("Eigen BDCSVD", "#8c6d31"),
    **FRAMEWORKS,
    "torch gesvda": ("PyTorch, gesvda", FRAMEWORKS["torch"][1]),
    "floor": ("memory floor", "#808080"),
}


def _is_plain(case: Record) -> bool:
    plain = {"operation": "svd", "input": "gaussian", "layout": "row-major"}
    usual = case["section"] not in ("threads", "calls")
    return usual and is_timed(case) and plain.items() <= case.items()


def _line(case: Record, solver: str) -> Line:
    if not case["device"].startswith("cpu"):
        return Line(solver, 0)
    if solver.removeprefix("bsvd, ") in FRAMEWORKS:
        return Line(solver, None)
    if solver == "bsvd":
        return Line(solver, case.get("threads"))
    return Line(solver.removesuffix(", one thread"), 1)


def _label(line: Line) -> str:
    words = {0: "", 1: ", 1 thread", None: ", default threads"}
    return STYLES[line.solver][0] + words.get(line.threads, f", {line.threads} threads")


def _collect(
    cases: Sequence[Record], title: Callable[[Record], str], x: Callable[[Record, Record], int]
) -> Panels:
    """Where a point was measured twice, the first counts. A lone point of bsvd makes no panel."""
    panels: Panels = defaultdict(lambda: defaultdict(dict))
    # A peer that was given less than it was asked for has reached its last point.
    finished = set()
    for case in cases:
        lines = panels[title(case)]
        for result in case["results"]:
            line = _line(case, result["solver"])
            if line.solver not in STYLES or not result["ns_per_matrix"]:
                continue
            if result["count"] < case["count"]:
                if (title(case), line) in finished:
                    continue
                finished.add((title(case), line))
            lines[line].setdefault(x(case, result), result["ns_per_matrix"])
            if case["floor_ns"]:
                lines[_line(case, "floor")].setdefault(x(case, result), case["floor_ns"])
    return {
        name: lines
        for name, lines in panels.items()
        if any(line.solver.startswith("bsvd") and len(lines[line]) > 1 for line in lines)
    }


def _dashes(solver: str) -> str:
    """They tell apart the lines that share a framework's colour."""
    if solver.endswith(" gesvda"):
        return "-."
    return "--" if solver == "floor" else ":" if ", " in solver else "-"


def _styles(panels: Panels) -> dict[Line, Record]:
    """How each line is drawn, in the legend's order. Markers tell numbers of threads apart."""
    present = {line for lines in panels.values() for line in lines}
    styles = {}
    for solver, (_, colour) in STYLES.items():
        variants = sorted((x for x in present if x.solver == solver), key=lambda x: x.threads or 0)
        for line, marker in zip(variants, cycle(".s^Dv")):
            styles[line] = {
                "label": _label(line),
                "color": colour,
                "linestyle": _dashes(solver),
                "linewidth": 2.2 if solver.startswith("bsvd") else 1.1,
                "marker": "" if solver == "floor" else marker,
                "markersize": 3 if marker == "." else 5,
            }
    return styles


def _tick(value: float, _: object) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _draw_panel(
    axes: Axes, lines: dict[Line, dict[int, float]], styles: dict[Line, Record], base: int
) -> None:
    for line, style in styles.items():
        if points := sorted(lines.get(line, {}).items()):
            axes.plot([x for x, _ in points], [y for _, y in points], **style)
    axes.set_xscale("log", base=base)
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(LogLocator(base, numticks=12))
    axes.yaxis.set_major_locator(LogLocator(10, numticks=12))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(_tick))
        axis.set_minor_locator(NullLocator())
    axes.grid(color="#e8e8e8", linewidth=0.7)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=8, length=2)


def _draw(panels: Panels, title: str, x_label: str, base: int, path: Path) -> None:
    styles = _styles(panels)
    width = max(6, min(4.5 * len(panels), 3 * len(panels) + 3))
    columns = int(width / 2.6)
    figure = Figure(figsize=(width, 3.8 + 0.2 * -(-len(styles) // columns)), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    handles = {}
    for axes, (name, lines) in zip(row, panels.items(), strict=True):
        _draw_panel(axes, lines, styles, base)
        axes.set_title(name, fontsize=10)
        axes.set_xlabel(x_label, fontsize=9)
        handles.update({x.get_label(): x for x in axes.get_lines()})
    row[0].set_ylabel("nanoseconds for each matrix", fontsize=9)
    figure.suptitle(title, fontsize=11)
    figure.legend(
        handles=[handles[x["label"]] for x in styles.values()],
        loc="outside lower center",
        ncols=columns,
        handlelength=3,
        frameon=False,
        fontsize=8,
    )
    figure.savefig(path, dpi=100)


def draw(runs: Sequence[Record], folder: Path) -> list[Path]:
    """Writes time against size and against batch size for each device, as far as there is data."""
    models = {x["device"]: x["model"] for run in reversed(runs) for x in run["copies"]}
    written = []
    for device, model in models.items():
        cases = [x for run in runs for x in run["cases"] if _is_plain(x) and x["device"] == device]
        by_size = _collect(
            [x for x in cases if x["rows"] == x["cols"] and not x["count"]],
            lambda case: case["dtype"],
            lambda case, _: case["rows"],
        )
        by_batch = _collect(
            [x for x in cases if x["count"]],
            lambda case: f"{case['rows']}x{case['cols']}, {case['dtype']}",
            lambda _, result: result["count"],
        )
        for kind, panels, x_label, base in (
            ("size", by_size, "n, for n x n matrices", 2),
            ("batch", by_batch, "matrices in a batch", 10),
        ):
            if panels:
                written.append(folder / f"speed-{kind}-{re.sub('[^a-z0-9]', '', device)}.png")
                _draw(panels, f"Thin SVD on {model}", x_label, base, written[-1])
    return written
