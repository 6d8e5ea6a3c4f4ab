"""What a program saved by jax.export relies on. Attributes may be added, but none changed."""

import re

import jax
import numpy as np
import pytest

import bsvd
from jax_support import assert_same_bits
from support import gaussian

ATTRIBUTES = [
    'operation = "bsvd_pinv"',
    "present = 3 : i64",
    "batch_dims = 1 : i64",
    "flags = 10 : i64",
    "max_sweeps = 40 : i64",
    "tie_rtol = 2.500000e-01 : f64",
    "pinv_rtol = 1.250000e-01 : f64",
]


def function(a):
    return bsvd.pinv(a, 0.125, tie_rtol=0.25, max_sweeps=40)


def exported(a, platform):
    allowed = [jax.export.DisabledSafetyCheck.custom_call("bsvd")]
    return jax.export.export(jax.jit(function), platforms=[platform], disabled_checks=allowed)(a)


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
def test_the_custom_call(platform):
    text = exported(np.zeros((2, 3, 3), np.float32), platform).mlir_module()
    ((target, rest),) = re.findall(r"custom_call @(\w+)(.*)", text)
    assert target == "bsvd"
    assert [x for x in ATTRIBUTES if x not in rest] == []


def test_an_exported_program_runs():
    a = gaussian(2, 3, 3)
    assert_same_bits(exported(a, "cpu").call(a), function(a))
