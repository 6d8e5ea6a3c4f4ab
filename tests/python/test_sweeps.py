"""bench/sweeps.py counts sweeps rightly, notices wrong factors, and finds none in a short hunt."""

import importlib
import sys

import numpy as np
import pytest
import torch

import bsvd
from support import BUILD, ROOT, gaussian, to


@pytest.fixture
def sweeps(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    return importlib.import_module("sweeps")


@pytest.fixture
def hunt(sweeps, device, tmp_path, monkeypatch):
    if not (BUILD / "lib/libbsvd_families.so").exists():
        pytest.skip("bsvd_families is not built")

    def run(count, shape):
        options = ["--device", device, "--out", str(tmp_path), "--measure", "1", "--count", count]
        monkeypatch.setattr(sys, "argv", ["sweeps.py", *options, "--shape", shape])
        return sweeps.main()

    return run


@pytest.mark.parametrize("shape", ["3x3", "9x3", "8x8", "8x9"])
def test_hard_matrices_decompose(hunt, shape, tmp_path):
    assert hunt("3e4", shape) == 0
    assert not list(tmp_path.iterdir())


def test_a_shape_without_a_share_is_refused(hunt, capsys):
    with pytest.raises(SystemExit):
        hunt("20", "3x3,7x7")
    assert "--shape is '3x3,7x7'; expected any of 2x2,3x3," in capsys.readouterr().err


@pytest.mark.parametrize("known", [0, 2, 30])
def test_most_sweeps(sweeps, device, known):
    findings = importlib.import_module("pysweeps.findings")
    a = to(device, gaussian(100, 6, 6))
    fewest = next(
        x for x in range(1, 30) if not bsvd.svdvals(a, return_info=True, max_sweeps=x).info.any()
    )
    assert findings.most_sweeps(a, known) == max(fewest, known)


FAULTS = {
    "not converged": lambda u, s, vh, info: info[0].fill_(int(bsvd.Status.NOT_CONVERGED)),
    "false overflow": lambda u, s, vh, info: info[0].fill_(int(bsvd.Status.OVERFLOW)),
    "not finite": lambda u, s, vh, info: vh[0, 0, 0].fill_(torch.nan),
    "wrong sign": lambda u, s, vh, info: u[0].neg_(),
    "not orthonormal": lambda u, s, vh, info: (u[0].mul_(2), s[0].div_(2)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_the_hunt_and_is_saved(sweeps, hunt, fault, tmp_path, monkeypatch):
    svd = bsvd.svd

    def faulty(a, **keywords):
        result = svd(a, **keywords)
        if keywords.get("return_info"):
            FAULTS[fault](*result.result, result.info)
        return result

    monkeypatch.setattr(bsvd, "svd", faulty)
    generator = sweeps.Generator(0)
    generator.families = {"gaussian": generator.families["gaussian"]}
    monkeypatch.setattr(sweeps, "Generator", lambda _: generator)
    assert hunt("20", "3x3") == 1
    assert np.load(tmp_path / "offenders-3x3-float64.npy").shape == (1, 3, 3)
