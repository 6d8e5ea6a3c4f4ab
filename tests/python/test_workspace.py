"""The binding gives the workspace that a query asks for. The C functions here are mocks."""

import dataclasses
from unittest.mock import Mock

import numpy as np
import pytest

from bsvd import _library
from bsvd._dispatch import adapter_of
from bsvd._operations import SVD, Settings
from support import to


def ask_for_4096_bytes(*arguments):
    arguments[-1]._obj.value = 4096
    return 0


@pytest.mark.parametrize(("shape", "size"), [((32, 32), 0), ((33, 3), 4096), ((3, 33), 4096)])
def test_workspace(kind, shape, size):
    query, function = Mock(side_effect=ask_for_4096_bytes), Mock(return_value=0)
    operation = dataclasses.replace(SVD, function=function, workspace_query=query)
    a = to(kind, np.ones(shape))
    for _ in range(2):
        adapter_of(a).run(operation, Settings(), [a])
        _, backend, *_, workspace, given = _library.CONTEXT.unpack(function.call_args.args[0])
        assert backend == (_library.CUDA if kind == "cuda" else _library.CPU)
        assert (given, workspace != 0, workspace % 16) == (size, size != 0, 0)
    assert query.call_count == (size != 0)
