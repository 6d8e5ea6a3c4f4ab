"""Reads the JSON of an earlier run, of bsvd-speed or of this script."""

import json
import math
from pathlib import Path
from typing import Any, TypeAlias

# An object of the JSON.
Record: TypeAlias = dict[str, Any]

PROGRAM = "speed.py"
FORMAT = 1  # the same as in common/report.c

# What the plots read. A dict gives an object's keys, and a list the form of every item.
_TIME = (int, float, type(None))
_REPORT = {
    "copies": [{"device": str, "model": str}],
    "cases": [{"section": str, "input": str, "results": [{"solver": str}]}],
}
_TIMED_CASE = {
    **dict.fromkeys(("operation", "device", "dtype", "layout"), str),
    **dict.fromkeys(("rows", "cols", "count"), int),
    "floor_ns": _TIME,
    "results": [{"count": int, "ns_per_matrix": _TIME}],
}


def _require(value: Any, form: Any, where: str) -> None:
    kind: Any = type(form) if isinstance(form, dict | list) else form
    if not isinstance(value, kind):
        raise ValueError(f"{where} is missing or of the wrong type")
    if isinstance(form, dict):
        for key, inner in form.items():
            _require(value.get(key, ...), inner, f"{where}.{key}")
    elif isinstance(form, list):
        for index, item in enumerate(value):
            _require(item, form[0], f"{where}[{index}]")
    elif isinstance(value, int | float) and not 0 <= value < 1 << 63:
        raise ValueError(f"{where} is out of range")


def _finite(text: str) -> float | None:
    return float(text) if math.isfinite(float(text)) else None


def is_timed(case: Record) -> bool:
    """Whether any solver has a time. Only then is the case sure to have every key."""
    return any(x.get("ns_per_matrix") for x in case["results"])


def read_report(path: str) -> Record:
    """The report, with None for what is not finite. A ValueError says what is wrong with it."""
    try:
        data = Path(path).read_bytes()
        report: Record = json.loads(data, parse_float=_finite, parse_constant=_finite)
    except (OSError, ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    try:
        _require(report, {"program": str, "format": int}, "report")
        if report["program"] not in ("bsvd-speed", PROGRAM):
            raise ValueError(f"it is from {report['program']}, not bsvd-speed or {PROGRAM}")
        if report["format"] > FORMAT:
            raise ValueError(f"its format is {report['format']}, not {FORMAT}; use a newer bsvd")
        _require(report, _REPORT, "report")
        for index, case in enumerate(report["cases"]):
            if is_timed(case):
                _require(case, _TIMED_CASE, f"report.cases[{index}]")
                _require(case.get("threads", 0), int, f"report.cases[{index}].threads")
    except ValueError as error:
        raise ValueError(f"cannot use {path} as a speed report: {error}") from error
    return report
