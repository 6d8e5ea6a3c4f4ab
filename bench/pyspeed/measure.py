"""One case in each framework: a batch is sized, its result checked, and then it is timed."""

import time
import timeit
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .cases import Case
from .checks import check
from .frameworks import Call, Framework
from .operations import BACKWARD, FORWARD, NAMES, OPERATIONS, Arrays, Function
from .reports import Record

ROUNDS = 5
# On a GPU the frameworks' default SVDs are batched up to this side, and loop above it.
BATCHED_SIDE = 32
# gesvda is batched at every size. These fill a card, and keep its workspace to a 32-bit size. That
# is a megabyte a matrix at 64 x 64, and far less up to BATCHED_SIDE.
GESVDA_BATCH, GESVDA_LARGE_BATCH, GESVDA_ENTRIES = 1 << 15, 1 << 11, 1 << 25
# Some frameworks batch eigh at every size, and others loop above BATCHED_SIDE.
EIGH_BATCH, EIGH_LARGE_BATCH = 1 << 14, 1 << 9


@dataclass(frozen=True)
class Limits:
    """How long each solver is timed for, and on how much data."""

    seconds: float
    data_bytes: int


@dataclass
class Solver:
    """bsvd, or a framework's own functions, on that framework's arrays."""

    framework: Framework
    ours: bool
    function: Function
    record: Record
    gesvda: bool = False
    call: Call | None = None
    # Calls in a sample, and the seconds for each call in every sample so far.
    calls: int = 1
    times: list[float] = field(default_factory=list)


def untimed(solver: str, outcome: str = "passed", problem: str | None = None) -> Record:
    """A result with every key, and no measurement."""
    blank = dict.fromkeys(("ns_per_matrix", "ns_low", "ns_high", "error"))
    return dict(solver=solver, outcome=outcome, problem=problem, count=0, samples=0, **blank)


def _seconds(framework: Framework, call: Call, calls: int) -> float:
    """For each of several calls. They are all queued before the wait, which hides Python's time."""
    start = time.perf_counter()
    for _ in range(calls - 1):
        call()
    framework.wait(call())
    return (time.perf_counter() - start) / calls


def copy_rate(framework: Framework, data_bytes: int) -> float:
    """Bytes read and written in a second: on a GPU by negating an array, and here by one thread."""
    pool, rows = np.ones((1, 256), np.float32), data_bytes // 2048
    if framework.gpu:
        call = framework.bind(lambda xp, a: (-a,), FORWARD, [framework.repeated(pool, rows)], ())
        times = [_seconds(framework, call, 20) for _ in range(ROUNDS)]
    else:
        # Into memory that is there already: new pages take longer to map than to fill.
        source, target = np.tile(pool, (2, rows, 1))
        times = timeit.repeat(lambda: np.copyto(target, source), repeat=ROUNDS, number=1)
    return data_bytes / float(np.median(times))


def _affordable(m: int, n: int, timed: bool) -> int:
    """How many m x n SVDs a framework gets on a GPU. One that is not timed runs only once."""
    if max(m, n) > BATCHED_SIDE:
        return 8 if timed else max(8, min(256, (1 << 26) // (m * n * min(m, n))))
    return min(1 << 16, (1 << 22) // (m * n)) * (1 if timed else 16)


def batch_size(case: Case, ours: bool, gpu: bool, fitting: int, gesvda: bool = False) -> int:
    """By rule and not by trial, since JAX compiles again for each size."""
    m, n = case.shape
    name, passes = NAMES[case.operation]
    work, decomposed = m * n * min(m, n), OPERATIONS[name].decomposed
    if ours and case.count:
        return case.count
    if not decomposed:
        most = fitting if gpu else (1 << 24) // work
    elif ours:
        most = max(4096, (1 << 30) // work) if gpu else (1 << 22) // work
    elif gpu:
        rows, cols = case.sides(decomposed)
        if gesvda:
            most = GESVDA_BATCH if min(rows, cols) <= BATCHED_SIDE else GESVDA_LARGE_BATCH
            most = min(most, GESVDA_ENTRIES // (rows * cols))
        elif OPERATIONS[name].symmetric:
            most = EIGH_BATCH if rows <= BATCHED_SIDE else EIGH_LARGE_BATCH
        else:
            most = _affordable(rows, cols, timed=passes != BACKWARD)
    else:
        most = (1 << 20) // (work + 256)
    return max(1, min(most, case.count or fitting))


def _prepare(case: Case, solver: Solver, pools: tuple[Arrays, Arrays], limits: Limits) -> None:
    """Calls once, checks the result, and leaves a call to time unless ours is wrong."""
    name, passes = NAMES[case.operation]
    framework, record = solver.framework, solver.record
    fitting = limits.data_bytes // case.bytes_moved(*pools)
    count = batch_size(case, solver.ours, framework.gpu, fitting, solver.gesvda)
    record["count"] = count
    used = (pools[0], () if passes == FORWARD else pools[1])
    # One matrix comes without a batch dimension, as it would from a user.
    inputs, cotangents = (
        [framework.repeated(x, count) if count > 1 else framework.put(x[0]) for x in xs]
        for xs in used
    )
    call = framework.bind(solver.function, passes, inputs, cotangents)
    outputs, gradients = call()

    side = np.arange(min(count, max(1, 2048 // (case.shape[0] * case.shape[1]))))
    sample = np.unique(np.concatenate([side, count - 1 - side]))
    results = [*outputs, *gradients]
    found = (
        framework.picked(results, sample)
        if count > 1
        else [framework.get(x)[None] for x in results]
    )
    given, weights = ([x[sample % len(x)] for x in xs] for xs in used)
    finding = check(name, passes, given, found[: len(outputs)], weights, found[len(outputs) :])
    record["error"] = finding.error
    if finding.fault:
        record.update(outcome="missed", problem=finding.fault)
    if not (finding.fault and solver.ours):
        solver.call = call


def _sample(case: Case, solver: Solver, seconds: float) -> None:
    """Times calls for about this long."""
    framework, call = solver.framework, solver.call
    if call is None:
        return
    if case.waited:
        end = time.perf_counter() + seconds
        solver.times.append(_seconds(framework, call, 1))
        while time.perf_counter() < end:
            solver.times.append(_seconds(framework, call, 1))
        return
    solver.times.append(_seconds(framework, call, solver.calls))
    solver.calls = max(1, int(seconds / solver.times[-1]))


def _solvers(case: Case, framework: Framework) -> list[Solver]:
    """bsvd, the framework as it comes, and the framework with gesvda where that can do the job."""
    operation, name = OPERATIONS[NAMES[case.operation][0]], framework.name
    solvers = [
        Solver(framework, True, operation.ours, untimed(f"bsvd, {name}")),
        Solver(framework, False, operation.composed, untimed(name)),
    ]
    xp = None if operation.symmetric else framework.with_gesvda()
    if xp and operation.decomposed and not operation.needs_full(*case.shape):

        def composed(_: Any, *inputs: Any) -> Arrays:
            return operation.composed(xp, *inputs)

        record = untimed(f"{name} gesvda")
        solvers.append(Solver(framework, False, composed, record, gesvda=True))
    return solvers


def _measure_in(
    case: Case, framework: Framework, pools: tuple[Arrays, Arrays], limits: Limits
) -> list[Record]:
    """The results of bsvd and of the framework. They take turns, to share any noise."""
    solvers = _solvers(case, framework)
    share = limits.seconds / ROUNDS * (2 if case.waited else 1)
    for turn in range(-1, ROUNDS + 1):
        for solver in solvers:
            try:
                if turn < 0:
                    _prepare(case, solver, pools, limits)
                else:
                    _sample(case, solver, share)
            except Exception as error:  # each framework has errors of its own, and none ends a run
                refused = solver.ours and isinstance(error, ValueError)
                solver.call, solver.times = None, []
                problem = f"{type(error).__name__}: {error}".splitlines()[0]
                solver.record.update(outcome="refused" if refused else "failed", problem=problem)
            if turn == 0:  # that round warmed up, and found how many calls make a sample
                solver.times.clear()
    for solver in solvers:
        if solver.times:
            nanoseconds = np.array(solver.times) * 1e9 / solver.record["count"]
            low, median, high = np.quantile(nanoseconds, [0.25, 0.5, 0.75]).tolist()
            solver.record.update(
                samples=len(nanoseconds), ns_per_matrix=median, ns_low=low, ns_high=high
            )
    return [x.record for x in solvers]


def measure(
    case: Case, frameworks: Sequence[Framework], limits: Limits
) -> tuple[int, list[Record]]:
    """The bytes that one matrix moves, and the results in each framework that can run the case."""
    pools = case.pools()
    able = (x for x in frameworks if x.differentiates or NAMES[case.operation][1] == FORWARD)
    with np.errstate(all="ignore"):  # a file's results may rightly overflow
        results = [r for x in able for r in _measure_in(case, x, pools, limits)]
    return case.bytes_moved(*pools), results
