"""Draws the forward SVD's times from the JSON of bsvd-speed or of this script."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

Record: TypeAlias = dict[str, Any]
# For each title of a panel and each name of a line, y by x.
Panels: TypeAlias = dict[str, dict[str, dict[int, float]]]

# Okabe and Ito's colours, which colour-blind readers can tell apart.
STYLES = {
    "bsvd": ("bsvd", "#0072b2"),
    "gesvdj": ("cuSOLVER gesvdj", "#d55e00"),
    "gesvda": ("cuSOLVER gesvda", "#e69f00"),
    "gesvd": ("LAPACK gesvd", "#d55e00"),
    "gesdd": ("LAPACK gesdd", "#e69f00"),
    "eigen": ("Eigen", "#009e73"),
    "torch": ("PyTorch", "#cc79a7"),
    "jax": ("JAX", "#56b4e9"),
    "cupy": ("CuPy", "#009e73"),
    "numpy": ("NumPy", "#000000"),
    "floor": ("memory floor", "#808080"),
}


def _is_plain(case: Record) -> bool:
    plain = {"operation": "svd", "input": "gaussian", "layout": "row-major"}
    return case["section"] not in ("threads", "calls") and plain.items() <= case.items()


def _collect(
    cases: Sequence[Record], title: Callable[[Record], str], x: Callable[[Record, Record], int]
) -> Panels:
    """Where a point was measured twice, the first counts. A lone point of bsvd makes no panel."""
    panels: Panels = defaultdict(lambda: defaultdict(dict))
    # A peer that was given less than it was asked for has reached its last point.
    finished = set()
    for case in cases:
        lines = panels[title(case)]
        for index, result in enumerate(case["results"]):
            name = "bsvd" if index == 0 else result["solver"]
            cut_short = result.get("count", 0) < case["count"]
            if cut_short and (title(case), name) in finished:
                continue
            if cut_short:
                finished.add((title(case), name))
            if name in STYLES and result["ns_per_matrix"]:
                lines[name].setdefault(x(case, result), result["ns_per_matrix"])
                lines["floor"].setdefault(x(case, result), case["floor_ns"])
    return {name: lines for name, lines in panels.items() if len(lines.get("bsvd", ())) > 1}


def _tick(value: float, _: object) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def _draw_panel(axes: Axes, lines: dict[str, dict[int, float]], base: int) -> None:
    for name, (label, colour) in STYLES.items():
        if points := sorted(lines.get(name, {}).items()):
            axes.plot(
                [x for x, _ in points],
                [y for _, y in points],
                "--" if name == "floor" else ".-",
                color=colour,
                label=label,
                linewidth=2 if name == "bsvd" else 1.1,
                markersize=3,
            )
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
    figure = Figure(
        figsize=(max(6, min(4.5 * len(panels), 3 * len(panels) + 3)), 4), layout="constrained"
    )
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    handles = {}
    for axes, (name, lines) in zip(row, panels.items(), strict=True):
        _draw_panel(axes, lines, base)
        axes.set_title(name, fontsize=10)
        axes.set_xlabel(x_label, fontsize=9)
        handles.update({x.get_label(): x for x in axes.get_lines()})
    row[0].set_ylabel("nanoseconds for each matrix", fontsize=9)
    figure.suptitle(title, fontsize=11)
    figure.legend(
        handles=list(handles.values()),
        loc="outside lower center",
        ncols=7,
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
                folder.mkdir(parents=True, exist_ok=True)
                written.append(folder / f"speed-{kind}-{device.replace(':', '')}.png")
                _draw(panels, f"Thin SVD on {model}", x_label, base, written[-1])
    return written
