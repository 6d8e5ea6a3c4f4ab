"""bench/sets.py runs every case, and times no wrong result."""

import importlib
import sys

import numpy as np
import pytest
import torch

import bsvd
from support import ROOT, gaussian


@pytest.fixture
def sets(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    monkeypatch.setattr(importlib.import_module("pysets.measure"), "SAMPLES", 1)
    return importlib.import_module("sets")


def test_every_case_is_right(sets, device, tmp_path, monkeypatch, capsys):
    np.save(tmp_path / "cloud.npy", gaussian(100, 3) * [1, 1, 0.1] + 5)
    options = [str(tmp_path / "cloud.npy"), "--device", device, "--rows", "3000"]
    monkeypatch.setattr(sys, "argv", ["sets.py", *options])
    code, printed = sets.main(), capsys.readouterr().out
    assert code == 0, printed
    assert printed.count("\n  bsvd, ") == 4 * 15


@pytest.mark.parametrize(
    ("fault", "wrong"), [(lambda v: v.roll(1, 0), 4), (lambda v: 2 * v - v.detach(), 2)]
)
def test_a_wrong_result_or_gradient_is_not_timed(sets, monkeypatch, capsys, fault, wrong):
    def faulty(a, **keywords):
        return fault(bsvd.null_vector(a, **keywords))

    monkeypatch.setitem(sets.OPERATIONS, "null_vector", faulty)
    torch.manual_seed(0)
    assert not sets.compare([next(sets.ragged_cases("null_vector", 3000, "cpu"))])
    assert capsys.readouterr().out.count("WRONG") == wrong
