"""Each operation of the library: its C functions, its settings and its shapes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from . import _library

Shape: TypeAlias = tuple[int, ...]

# The batch shape, and each output's shape or None for one that is not wanted.
Outcome: TypeAlias = tuple[Shape, tuple[Shape | None, ...]]


class Settings(NamedTuple):
    """All that a call is told besides its arrays. An operation ignores what is not its own."""

    info: bool = False
    tie_rtol: float | None = None
    vectors: bool = True
    full: bool = False
    signed: bool = False
    noise_rule: bool = True
    max_sweeps: int = 0
    widen: bool = False
    """Whether 16-bit inputs give float32 outputs."""

    def options(self) -> bytes:
        """These settings as a bsvd_options."""
        flags = (
            (_library.SIGNED if self.signed else 0)
            | (0 if self.tie_rtol is None else _library.TIE_RTOL_SET)
            | (0 if self.noise_rule else _library.NO_NOISE_RULE)
        )
        size = _library.OPTIONS.size
        return _library.OPTIONS.pack(size, flags, self.max_sweeps, self.tie_rtol or 0.0)


@dataclass(frozen=True, eq=False)
class Operation:
    """A C function of a context, the inputs, the outputs and perhaps a status and options."""

    function: _library.Function
    workspace_query: _library.Function
    may_take_workspace: Callable[..., bool]
    """Takes each input's shape, or None. Where it is false, the query would give 0."""
    takes_status_and_options: bool
    ranks: tuple[int, ...]
    """For each input and then each output: 2 for a batch of matrices, 1 for one of vectors."""
    outcome: Callable[..., Outcome]
    """Takes the settings and each input's shape, or None. Raises ValueError if they do not fit."""


def _svd_outcome(settings: Settings, a: Shape) -> Outcome:
    if len(a) < 2:
        raise ValueError(f"a must have shape (..., m, n), but has shape {a}")
    batch, (m, n) = a[:-2], a[-2:]
    if settings.signed and m != n:
        raise ValueError(f"signed=True needs square matrices, but a has shape {a}")
    k = min(m, n)
    if not settings.vectors:
        return batch, (None, (*batch, k), None)
    u_cols, vh_rows = (m, n) if settings.full else (k, k)
    return batch, ((*batch, m, u_cols), (*batch, k), (*batch, vh_rows, n))


def _svd_backward_outcome(
    _: Settings, u: Shape, s: Shape, vh: Shape, *cotangents: Shape | None
) -> Outcome:
    misfit = ValueError(
        "u, s and vh must have shapes (..., m, k or m), (..., k) and (..., k or n, n) with "
        f"k = min(m, n), but have shapes {u}, {s} and {vh}"
    )
    if len(u) < 2 or len(vh) < 2:
        raise misfit
    batch, m, n = u[:-2], u[-2], vh[-1]
    k = min(m, n)
    if u[-1] not in (k, m) or s != (*batch, k) or vh[:-1] not in ((*batch, k), (*batch, n)):
        raise misfit
    for name, factor, cotangent in zip(("u", "s", "vh"), (u, s, vh), cotangents, strict=True):
        if cotangent not in (None, factor):
            raise ValueError(
                f"grad_{name} must have the shape of {name}, {factor}, but has shape {cotangent}"
            )
    return batch, ((*batch, m, n),)


def matmul_batch(a: Shape, b: Shape) -> Shape:
    """The batch shape of a product, of which either operand may be a vector."""
    if not a or not b:
        raise ValueError(f"a and b must be vectors or matrices, but have shapes {a} and {b}")
    if a[-1] != (b[-2] if len(b) > 1 else b[0]):
        raise ValueError(f"the inner lengths of a and b differ: their shapes are {a} and {b}")
    try:
        return np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise ValueError(
            f"the batch dimensions of a and b do not broadcast: their shapes are {a} and {b}"
        ) from None


def _matmul_outcome(_: Settings, a: Shape, b: Shape) -> Outcome:
    batch = matmul_batch(a, b)
    return batch, ((*batch, a[-2], b[-1]),)


def _has_long_side(*shapes: Shape) -> bool:
    return any(max(shape[-2:]) > _library.MAX_SIDE_WITHOUT_WORKSPACE for shape in shapes)


SVD = Operation(
    _library.function("bsvd_svd"),
    _library.function("bsvd_svd_workspace"),
    may_take_workspace=_has_long_side,
    takes_status_and_options=True,
    ranks=(2, 2, 1, 2),
    outcome=_svd_outcome,
)
SVD_BACKWARD = Operation(
    _library.function("bsvd_svd_backward"),
    _library.function("bsvd_svd_backward_workspace"),
    may_take_workspace=lambda u, _, vh, *cotangents: _has_long_side(u, vh),
    takes_status_and_options=True,
    ranks=(2, 1, 2, 2, 1, 2, 2),
    outcome=_svd_backward_outcome,
)
MATMUL = Operation(
    _library.function("bsvd_matmul"),
    _library.function("bsvd_matmul_workspace"),
    may_take_workspace=lambda a, _: a[-1] > _library.MAX_INNER_SIDE_WITHOUT_WORKSPACE,
    takes_status_and_options=False,
    ranks=(2, 2, 2),
    outcome=_matmul_outcome,
)
