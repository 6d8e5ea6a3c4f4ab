"""Warns when PyTorch's backward drops a term, without waiting for the GPU.

`backward()` has no status to return. A GPU's verdict is copied to the host behind the queued work,
and read by a later call, or at exit.
"""

import atexit
import threading

import torch
from torch import Tensor

from .._results import Status, warn_if

# Each verdict on its way from a GPU, after the event that marks its arrival.
pending: list[tuple[torch.cuda.Event, Tensor]] = []
_lock = threading.Lock()


def warn_if_dropped(info: Tensor) -> None:
    """Warns, now or later, if a matrix has the status DROPPED_TERM."""
    with torch.cuda.device_of(info):
        # A graph's replay runs no Python, so nothing would read the verdict.
        if info.is_cuda and torch.cuda.is_current_stream_capturing():
            return
        verdict = (info & int(Status.DROPPED_TERM)).any()
        if not info.is_cuda:
            warn_if(verdict)
            return
        on_host = torch.empty((), dtype=torch.bool, device="cpu", pin_memory=True)
        on_host.copy_(verdict, non_blocking=True)
        arrival = torch.cuda.current_stream().record_event()
    with _lock:
        pending.append((arrival, on_host))


def report_arrivals() -> None:
    """Warns for the verdicts that have arrived."""
    if torch.cuda.is_current_stream_capturing():  # a query would end the capture
        return
    arrived = []
    with _lock:
        while pending and pending[0][0].query():
            arrived.append(pending.pop(0)[1])
    for verdict in arrived:
        warn_if(verdict)


@atexit.register
def _report_the_rest() -> None:
    if torch.cuda.is_initialized():  # false in a forked child
        for arrival, verdict in pending:
            arrival.synchronize()
            warn_if(verdict)
