"""A whole run: the frameworks are opened, each case is measured, and the report grows."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import bsvd

from . import table
from .cases import DTYPES, SECTIONS, Case, Selection, read_matrices, squares
from .frameworks import FRAMEWORKS, Framework, NumPy, UnavailableError
from .measure import Limits, copy_rate, measure, untimed
from .reports import FORMAT, PROGRAM, Record

# From best to worst, each with its exit code.
OUTCOMES = {"skipped": 0, "passed": 0, "refused": 2, "failed": 3, "missed": 1}


def _open(names: list[str], gpu: bool) -> tuple[list[Framework], dict[str, str]]:
    """The frameworks that can use the device, and why each of the others cannot."""
    opened, skipped = [], {}
    for name in names:
        try:
            opened.append(FRAMEWORKS[name](gpu))
        except UnavailableError as error:
            skipped[name] = str(error)
    return opened, skipped


def _choose_device(options: argparse.Namespace) -> tuple[list[Framework], dict[str, str]]:
    if options.device != "cpu":
        opened, skipped = _open(options.framework, gpu=True)
        if any(x.gpu for x in opened):
            return opened, skipped
        if options.device:
            return [], skipped
    return _open(options.framework, gpu=False)


def _not_run(error: ValueError | MemoryError) -> Record:
    """The result of a case whose inputs could not be made."""
    if isinstance(error, MemoryError):
        return untimed("bsvd", "failed", f"out of memory: {error}")
    return untimed("bsvd", "refused", str(error))


def _entry(case: Record, results: list[Record]) -> Record:
    """A case as the report has it."""
    ours = [x["outcome"] for x in results if x["solver"].startswith("bsvd")]
    peers = [x for x in results if x["samples"] and not x["solver"].startswith("bsvd")]
    outcome = max(ours, key=list(OUTCOMES).index, default="skipped")
    fastest = min(peers, key=lambda x: x["ns_per_matrix"])["solver"] if peers else None
    return {**case, "outcome": outcome, "fastest_peer": fastest, "results": results}


def _cases(options: argparse.Namespace) -> Iterator[Case | Record]:
    """The cases to measure. A file that cannot be used gives its finished entry instead."""
    varied = options.operation or options.count
    shapes = options.shape or (squares(3, 8, 16, 32) if varied and not options.files else [])
    for name in options.section or ([] if shapes or options.files else SECTIONS):
        for selection in SECTIONS[name]:
            yield from selection.cases(name, options.dtype, options.seed)
    own = Selection(options.operation or ["svd"], shapes, DTYPES, options.count or [0])
    for path in options.files:
        for dtype in options.dtype or [None]:
            try:
                a = read_matrices(path, dtype)
            except (ValueError, MemoryError) as error:
                yield _entry({"section": "chosen", "input": path}, [_not_run(error)])
                break
            cases = replace(own, shapes=[a.shape[1:]]).cases("chosen", [a.dtype.name], options.seed)
            yield from (replace(x, input=path, matrices=a) for x in cases)
    yield from own.cases("chosen", options.dtype, options.seed)


def _measured(case: Case, frameworks: list[Framework], limits: Limits, copy: Record) -> Record:
    # Beside a GPU, NumPy only shows the cost of one small call.
    used = [x for x in frameworks if x.gpu == frameworks[0].gpu or case.waited]
    try:
        matrix_bytes, results = measure(case, used, limits)
    except (ValueError, MemoryError) as error:  # the shape does not suit the operation, or is huge
        matrix_bytes, results = 0, [_not_run(error)]
    described = {
        "section": case.section,
        "input": case.input,
        "operation": case.operation,
        "device": copy["device"],
        "dtype": case.dtype,
        "rows": case.shape[0],
        "cols": case.shape[1],
        "layout": "row-major",
        "count": case.count,
        "bytes_per_matrix": matrix_bytes,
        "floor_ns": 1e9 * matrix_bytes / copy["bytes_per_second"],
    }
    return _entry(described, results)


def run(options: argparse.Namespace) -> Record:
    """Measures, prints the table unless JSON is wanted, and gives the report.

    Raises UnavailableError if no framework can use the device, or --memory is more than it has.
    """
    say = partial(print, flush=True, file=sys.stderr if options.json else sys.stdout)
    frameworks, skipped = _choose_device(options)
    for name, reason in skipped.items():
        say(f"Skipping {name}: {reason}")
    if not frameworks:
        raise UnavailableError(f"no framework can run on {options.device or 'this machine'}")
    frameworks.sort(key=lambda x: type(x) is NumPy)
    first = frameworks[0]
    limits = Limits(options.time / 1e3, (options.memory or (1024 if first.gpu else 512)) << 20)
    try:
        rate = copy_rate(first, limits.data_bytes)
    except Exception as error:  # each framework has its own for a lack of memory
        problem = f"cannot copy {limits.data_bytes >> 20} MiB; try less --memory: {error}"
        raise UnavailableError(problem.splitlines()[0]) from error
    device = "cuda:0" if first.gpu else "cpu"
    copy = {"device": device, "model": first.model, "bytes_per_second": rate}
    say(f"bsvd {bsvd.__version__} beside", ", ".join(f"{x.name} {x.version}" for x in frameworks))
    say(f"{device} copies {rate / 1e9:.4g} GB/s, read plus written: {first.model}")

    def show(text: str) -> None:
        if not options.json:
            say(text)

    show(table.LEGEND)
    records: list[Record] = []
    for case in _cases(options):
        section = case.section if isinstance(case, Case) else case["section"]
        if not records or section != records[-1]["section"]:
            show(table.heading(section))
        entry = _measured(case, frameworks, limits, copy) if isinstance(case, Case) else case
        records.append(entry)
        show(table.lines(entry))
    tally = Counter(x["outcome"] for x in records)
    aside = f", and {tally['skipped']} skipped" if tally["skipped"] else ""
    show(f"\n{tally['passed']} of {len(records)} cases passed{aside}.")
    if tally["skipped"] == len(records):
        say("Nothing was measured: a backward pass needs torch or jax.")
    return {
        "program": PROGRAM,
        "format": FORMAT,
        "version": bsvd.__version__,
        "seed": options.seed,
        "frameworks": {x.name: x.version for x in frameworks},
        "skipped_frameworks": skipped,
        "copies": [copy],
        "cases": records,
        **{x: tally[x] for x in OUTCOMES},
    }


def exit_code(report: Record) -> int:
    """That of the worst case. To ask for nothing that can be measured is bad usage."""
    worst = max((x["outcome"] for x in report["cases"]), key=list(OUTCOMES).index)
    return OUTCOMES["refused" if worst == "skipped" else worst]
