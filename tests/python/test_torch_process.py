"""What a process's PyTorch decides: the number of threads, and whether it is recent enough."""

import pytest

from bsvd._torch.version import OLDEST
from support import ROOT, run_python

# Prints the most threads that the library finds in each call's context.
THREADS = """
import ctypes, torch, bsvd
from bsvd import _library, _memory

def watched_plan(*arguments, make_plan=_memory.make_plan):
    def report(context, *_):
        threads = ctypes.c_int32()
        _library.function("bsvd_cpu_info")(context, None, ctypes.byref(threads))
        print(threads.value)
    return make_plan(*arguments)._replace(function=report)

_memory.make_plan = watched_plan
bsvd.svdvals([[1.0]])
for limit in (1, 1000):
    torch.set_num_threads(limit)
    bsvd.svdvals(torch.ones(1, 1))
"""


@pytest.mark.parametrize("ours", ["", "3"])
def test_set_num_threads_holds_unless_our_variable_is_set(ours):
    child = run_python(THREADS, BSVD_NUM_THREADS=ours, OMP_NUM_THREADS="1000")
    default, *for_tensors = child.stdout.split() or [child.stderr]
    assert for_tensors == [ours or "1", ours or default]


def test_an_old_release_is_refused():
    child = run_python(
        "import torch, bsvd\n"
        "torch.__version__ = type(torch.__version__)('1.13.1+cu117')\n"
        "bsvd.svdvals(torch.ones(1, 1))"
    )
    assert f"ImportError: bsvd needs PyTorch {OLDEST} or later, but this is 1.13" in child.stderr


def test_the_manual_states_the_oldest_release():
    assert f"PyTorch {OLDEST} or later" in (ROOT / "docs/python.md").read_text()
