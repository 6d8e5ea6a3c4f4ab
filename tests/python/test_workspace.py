"""The binding gives the workspace that a query asks for. The C functions here are mocks."""

import dataclasses
from unittest.mock import Mock

import numpy as np
import pytest

from bsvd import _library
from bsvd._dispatch import adapter_of
from bsvd._operations import MATMUL, SVD, SVD_BACKWARD, Settings
from support import to


def ask_for_4096_bytes(*arguments):
    arguments[-1]._obj.value = 4096
    return 0


@pytest.mark.parametrize(
    ("real", "shapes", "size"),
    [
        (SVD, [(40, 32, 32)], 0),
        (SVD, [(33, 3)], 4096),
        (SVD, [(3, 33)], 4096),
        (SVD_BACKWARD, [(40, 32, 32), (40, 32), (40, 32, 32), None, None, None], 0),
        (SVD_BACKWARD, [(33, 3), (3,), (3, 3), None, None, None], 4096),
        (SVD_BACKWARD, [(3, 3), (3,), (3, 33), None, None, None], 4096),
        (MATMUL, [(3, 4096), (4096, 3)], 0),
        (MATMUL, [(5000, 3), (3, 3)], 0),
        (MATMUL, [(3, 4097), (4097, 3)], 4096),
    ],
)
def test_workspace(kind, real, shapes, size):
    query, function = Mock(side_effect=ask_for_4096_bytes), Mock(return_value=0)
    operation = dataclasses.replace(real, function=function, workspace_query=query)
    inputs = [shape and to(kind, np.ones(shape)) for shape in shapes]
    for _ in range(2):
        adapter_of(inputs[0]).run(operation, Settings(), inputs)
        _, backend, *_, workspace, given = _library.CONTEXT.unpack(function.call_args.args[0])
        assert backend == (_library.CUDA if kind == "cuda" else _library.CPU)
        assert (given, workspace != 0, workspace % 16) == (size, size != 0, 0)
    assert query.call_count == (size != 0)
