"""The text form of a run's cases."""

from pathlib import Path

from .reports import Record

LEGEND = """\
  ns/matrix  the median               floor  ns to move the bytes at the copy rate
  spread     quartile range, over it  ratio  the first row over the floor; others over that row
  error      relative, in a sample    us     microseconds for the whole batch"""


def _number(width: int, x: float | None) -> str:
    return ("-" if x is None else f"{float(f'{x:.3g}'):,.10g}").rjust(width)


def heading(section: str) -> str:
    """The line above a section's cases."""
    return (
        f"\n{'== ' + section:40} {'solver':12}{'batch':>9}{'ns/matrix':>11}{'spread':>8}"
        f"{'floor':>9}{'ratio':>9}{'error':>9}{'us':>9}"
    )


def _row(case: Record, result: Record) -> str:
    solver, median, error = result["solver"], result["ns_per_matrix"], result["error"]
    if result["outcome"] in ("failed", "refused"):
        return f"{solver:12} did not run: {result['problem']}"
    first = case["results"][0]
    base = case["floor_ns"] if result is first else first["ns_per_matrix"]
    spread = f"{(result['ns_high'] - result['ns_low']) / median:.1%}" if median else "-"
    fault = "WRONG" if solver.startswith("bsvd") else "inexact"
    return (
        f"{solver:12}{result['count']:9}{_number(11, median)}{spread:>8}"
        f"{_number(9, base if result is first else None)}"
        f"{_number(9, median / base if median and base else None)}"
        f"{'-' if error is None else f'{error:.1e}':>9}"
        f"{_number(9, median and median * result['count'] / 1e3)}"
        + ("  fastest peer" if solver == case["fastest_peer"] else "")
        + (f"  {fault}: {result['problem']}" if result["problem"] else "")
    )


def lines(case: Record) -> str:
    """A line for each result of a case."""
    if "operation" not in case:
        return f"{case['input']}: {case['outcome']}: {case['results'][0]['problem']}"
    label = f"{case['operation']} {case['rows']}x{case['cols']} {case['dtype']}"
    if case["input"] != "gaussian":
        label += " " + Path(case["input"]).name
    rows = [_row(case, x) for x in case["results"]] or ["skipped: no framework has derivatives"]
    return "\n".join(f"{'' if i else label:40} {row}" for i, row in enumerate(rows))
