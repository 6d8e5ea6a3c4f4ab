"""Checks each solver of a case on a sample of its sets, times it, and prints its line."""

import math
import statistics
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any

import torch
from torch import Tensor

Solver = Callable[..., Tensor]

SAMPLES, CHECKED_SETS = 5, 24
# A set is judged if its variances are this part of the largest apart. A gradient's error may grow
# as the square of its inverse.
LEAST_GAP = 0.01
# The GPU is kept busy for these cycles, while Python queues a call behind them.
HEAD_START = 5_000_000
ROW = "{:<31}{:>10}{:>10}{:>7}{:>7}{:>8}  {}"


def _exact(operation: str, x: Tensor, y: Tensor | None = None) -> Any:
    """The result for one set by LAPACK, or None if it is ill-conditioned."""
    if operation != "null_vector":
        x = x - x[0]
        x = x - x.mean(0)
    variances, axes = torch.linalg.eigh(x.T @ x)
    if variances.diff().min() <= LEAST_GAP * variances[-1]:
        return None
    if y is None:
        return axes[:, 0]
    u, _, vh = torch.linalg.svd(y.T @ x)
    return u * torch.tensor([1, 1, torch.det(u @ vh).sign().item()]) @ vh


@dataclass
class Case:
    """An operation on sets of rows. Each solver takes the tables, and gives a result per set."""

    operation: str
    name: str
    tables: list[Tensor]
    offsets: Tensor
    indices: Tensor | None
    solvers: dict[str, Solver]
    ratio_to_last: bool = False  # the first solver is set beside the case before

    @cached_property
    def sample(self) -> tuple[list[int], Tensor, list[Tensor]]:
        """Some sets with the longest, their rows, and their results, cotangents and gradients."""
        offsets, judged = self.offsets.cpu(), []
        spread = torch.linspace(0, len(offsets) - 2, CHECKED_SETS).long().tolist()
        for b in sorted({*spread, int(offsets.diff().argmax())}):
            rows = torch.arange(int(offsets[b]), int(offsets[b + 1])).to(self.offsets.device)
            rows = rows if self.indices is None else self.indices[rows].long()
            leaves = [x[rows].cpu().double().requires_grad_() for x in self.tables]
            if (exact := _exact(self.operation, *leaves)) is not None:
                cotangent = torch.randn(exact.shape).double()
                gradients = torch.autograd.grad(exact, leaves, cotangent)
                judged.append((b, rows, exact.detach()[None], cotangent[None], *gradients))
        if not judged:
            raise ValueError("no set in the sample is well-conditioned")
        sets, *parts = zip(*judged, strict=True)
        return [*sets], torch.cat(parts[0]), [torch.cat(x) for x in parts[1:]]

    def error(self, result: Tensor, leaves: list[Tensor]) -> float:
        """The largest in the sample's results, or in the gradients for these leaves."""
        sets, rows, references = self.sample
        exact, cotangents, *gradients = (x.to(result.device) for x in references)
        found = result.detach()[sets]
        signs = (found * exact).sum(1, keepdim=True).sign() if found.ndim == 2 else 1
        if not leaves:
            return float((found * signs - exact).abs().max())
        cotangent = torch.zeros_like(result)
        cotangent[sets] = (cotangents * signs).to(result)
        ours = torch.autograd.grad(result, leaves, cotangent, retain_graph=True)
        pairs = zip(ours, gradients, strict=True)
        errors = [x.double().index_add(0, rows, -g).abs().max() / g.abs().max() for x, g in pairs]
        return float(torch.stack(errors).max())


def _timed(call: Callable[[], object], gpu: bool) -> tuple[float, str]:
    """The median in seconds, and on a GPU the most megabytes that the call allocates."""
    if not gpu:
        return statistics.median(timeit.repeat(call, repeat=SAMPLES, number=1)), "-"
    cache, times = torch.zeros(1 << 25, device="cuda"), []
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    peak = torch.cuda.max_memory_allocated() - before
    for _ in range(SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        cache.sum()
        torch.cuda._sleep(HEAD_START)
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3)
    return statistics.median(times), f"{peak / 1e6:.0f}"


def compare(cases: list[Case]) -> bool:
    """Prints a line for each solver, and says whether all ran and bsvd was right."""
    passed, first = True, math.nan
    for backward, dtype, case in product((False, True), (torch.float32, torch.float64), cases):
        if case is cases[0]:
            title = f"{'backward' if backward else 'forward'}, {str(dtype).removeprefix('torch.')}"
            print("\n" + ROW.format(title, "ms", "ns/row", "ratio", "MB", "error", "").rstrip())
        print(f"{case.operation}, {case.name}")
        last, first = first if case.ratio_to_last else math.nan, math.nan
        for number, (name, solver) in enumerate(case.solvers.items()):
            ours = name.startswith("bsvd")
            try:
                tables = [x.detach().to(dtype).requires_grad_(backward) for x in case.tables]
                call: Callable[[], object] = partial(solver, *tables)
                result = solver(*tables)
                if backward:
                    if not (ours or result.requires_grad):
                        continue
                    cotangent = torch.randn_like(result)
                    call = partial(torch.autograd.grad, result, tables, cotangent, True)
                error = case.error(result, tables if backward else [])
                right = error <= torch.finfo(dtype).eps / LEAST_GAP**2
                if ours and not right:
                    raise ArithmeticError(f"WRONG, by {error:.0e}")
                seconds, memory = _timed(call, result.is_cuda)
                per_row = seconds * 1e9 / int(case.offsets[-1])
                ratio, first = (per_row / first, first) if number else (per_row / last, per_row)
                figures = (
                    f"{seconds * 1e3:.3f}",
                    f"{per_row:.3g}",
                    f"{ratio:.2f}".replace("nan", ""),
                )
                cells = *figures, memory, f"{error:.0e}", "" if right else "inexact"
                print(ROW.format(f"  {name}", *cells).rstrip(), flush=True)
            except Exception as problem:  # PyTorch has errors of its own, and none ends a run
                passed = False
                print(f"  {name}: {type(problem).__name__}: {problem}".splitlines()[0], flush=True)
    return passed
