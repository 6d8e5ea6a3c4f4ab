"""Warns when PyTorch's backward drops a term, without waiting for the GPU.

`backward()` has no status to return. On a GPU, a flag that says whether a term was dropped is
copied to the host behind the queued work, and read by a later call, or at exit.
"""

import atexit
import threading

import torch
from torch import Tensor

from .._results import Status, warn_if

# For each flag on its way from a GPU: the event that ends the copy, and the flag.
pending: list[tuple[torch.cuda.Event, Tensor]] = []
_lock = threading.Lock()


def warn_if_dropped(info: Tensor) -> None:
    """Warns, now or later, if a matrix has the status DROPPED_TERM."""
    with torch.cuda.device_of(info):
        # A graph's replay runs no Python, so nothing would read the flag.
        if info.is_cuda and torch.cuda.is_current_stream_capturing():
            return
        dropped = (info & int(Status.DROPPED_TERM)).any()
        if not info.is_cuda:
            warn_if(dropped)
            return
        on_host = torch.empty((), dtype=torch.bool, device="cpu", pin_memory=True)
        on_host.copy_(dropped, non_blocking=True)
        event = torch.cuda.current_stream().record_event()
    with _lock:
        pending.append((event, on_host))


def report_finished() -> None:
    """Warns for the flags whose copy has finished."""
    if torch.cuda.is_current_stream_capturing():  # a query would end the capture
        return
    finished = []
    with _lock:
        while pending and pending[0][0].query():
            finished.append(pending.pop(0)[1])
    for dropped in finished:
        warn_if(dropped)


@atexit.register
def _report_the_rest() -> None:
    if torch.cuda.is_initialized():  # false in a forked child
        for event, dropped in pending:
            event.synchronize()
            warn_if(dropped)
