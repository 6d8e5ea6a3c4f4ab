"""Batches that are split over devices. JAX fixes its number of CPU devices when it starts."""

import pytest

from support import ROOT, run_python


@pytest.mark.slow
def test_on_four_cpu_devices():
    arguments = ["-q", "-p", "no:cacheprovider", str(ROOT / "tests/python/jax_four_devices.py")]
    result = run_python(
        f"import pytest; raise SystemExit(pytest.main({arguments}))",
        XLA_FLAGS="--xla_force_host_platform_device_count=4",
        JAX_PLATFORMS="cpu",
        JAX_DISABLE_MOST_OPTIMIZATIONS="1",
    )
    assert result.returncode == 0, result.stdout + result.stderr
