"""How many sweeps a chunk of matrices takes, and whether its factors are right."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

import bsvd

FEWEST_MEASURED = 1024
MOST_SAVED = 100
NOT_CONVERGED, OVERFLOW = int(bsvd.Status.NOT_CONVERGED), int(bsvd.Status.OVERFLOW)


def most_sweeps(a: Tensor, known: int) -> int:
    """The lowest limit, `known` or more, under which all converge. They must under some limit."""
    too_few, enough, limit = max(known - 1, 0), math.inf, known or 8
    while too_few + 1 < enough:
        info = bsvd.svdvals(a, return_info=True, max_sweeps=limit).info
        unsettled = a[(info & NOT_CONVERGED) != 0]
        if len(unsettled):
            a, too_few = unsettled, limit
        else:
            enough = limit
        limit = 2 * limit if enough == math.inf else (too_few + int(enough)) // 2
    return int(enough)


def norm(x: Tensor) -> Tensor:
    """Each matrix's Frobenius norm."""
    return x.square().sum((1, 2)).sqrt()


def reconstruction_error(a: Tensor, u: Tensor, s: Tensor, vh: Tensor) -> Tensor:
    """|A - U S Vh| / |A|, less what rounding S to subnormals must cost. It is 0 if S overflowed."""
    limits = torch.finfo(a.dtype)
    a, u, s, vh = a.double(), u.double(), s.double()[:, None], vh.double()
    exponent = (a.abs().amax((1, 2), keepdim=True).view(torch.int64) >> 52).clamp(1, 2045)
    scale = ((2046 - exponent) << 52).view(torch.float64)
    a = a * scale
    rounding = scale.flatten() * limits.tiny * (limits.eps * math.sqrt(s.shape[-1]) / 2)
    excess = norm(a - bsvd.matmul(u * (s * scale), vh)) - rounding
    return torch.where((excess <= 0) | s[:, 0, 0].isinf(), 0, excess / norm(a))


def orthogonality_error(u: Tensor, vh: Tensor) -> Tensor:
    """The larger of |U'U - I| and |Vh Vh' - I|."""
    identity = torch.eye(u.shape[-1], dtype=torch.float64, device=u.device)
    errors = [norm(bsvd.matmul(x, x.mT) - identity) for x in (u.mT.double(), vh.double())]
    return torch.maximum(*errors)


def malformed(u: Tensor, s: Tensor, vh: Tensor, info: Tensor) -> Tensor:
    """Where a vector is not finite, the values do not descend to 0 or more, or a flag is wrong."""
    finite = (u.sum((1, 2)) + vh.sum((1, 2))).isfinite()
    descending = (s[:, :-1] >= s[:, 1:]).all(1) & (s[:, -1] >= 0)
    return ~finite | ~descending | ((info & ~NOT_CONVERGED) != s[:, 0].isinf() * OVERFLOW)


@dataclass
class Findings:
    """What one family of one shape and type has shown so far."""

    matrices: int = 0
    measured: int = 0
    sweeps: int = 0
    reconstruction: float = 0
    orthogonality: float = 0
    unconverged: int = 0
    wrong: int = 0
    offenders: list[Tensor] = field(default_factory=list)

    def examine(self, a: Tensor, measured_share: float) -> None:
        """Adds a chunk."""
        (u, s, vh), info = bsvd.svd(a, full_matrices=False, return_info=True)
        unconverged, wrong = (info & NOT_CONVERGED) != 0, malformed(u, s, vh, info)

        count = min(len(a), max(FEWEST_MEASURED, math.ceil(measured_share * len(a))))
        u, s, vh = u[:count], s[:count], vh[:count]
        errors = torch.stack(
            [reconstruction_error(a[:count], u, s, vh), orthogonality_error(u, vh)]
        )
        errors = (errors / torch.finfo(a.dtype).eps).nan_to_num(math.inf, math.inf)
        wrong[:count] |= (errors > 5 * max(a.shape[1:])).any(0)

        reconstruction, orthogonality = errors.amax(1).tolist()
        self.reconstruction = max(self.reconstruction, reconstruction)
        self.orthogonality = max(self.orthogonality, orthogonality)
        self.matrices += len(a)
        self.measured += count
        if (failed := unconverged | wrong).any():
            self.unconverged += int(unconverged.sum())
            self.wrong += int(wrong.sum())
            self.offenders.append(a[failed][:MOST_SAVED].cpu())
            a = a[~unconverged]
        self.sweeps = most_sweeps(a, self.sweeps)
