"""bench/speed.py checks what it times, and explains bad input."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import bsvd
from speed_support import BRIEF, NUMPY, TORCH, c_program, results_of
from speed_support import command as command
from speed_support import part as part
from speed_support import speed as speed
from support import BUILD, ROOT, gaussian


@pytest.mark.parametrize(
    ("framework", "operations"),
    [("torch", "all"), ("numpy", "all"), ("jax", "svd,svd-backward,eigh,nearest-rotation-both")],
)
def test_every_solver_is_right_and_timed(device, framework, operations):
    pytest.importorskip(framework)
    if (framework, device) == ("numpy", "cuda"):
        pytest.skip("NumPy has no GPU")
    # In a process of its own, since the script changes JAX's settings.
    options = f"--device {device} --framework {framework} --operation {operations} --shape 3x3"
    command = [sys.executable, ROOT / "bench/speed.py", *BRIEF, *options.split(), "--count", "9"]
    done = subprocess.run(
        [*command, "--dtype", "float64", "--json"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    results = results_of(done.stdout)
    drivers = {"torch gesvda"} if (framework, device) == ("torch", "cuda") else set()
    assert {x["solver"] for x in results} == {f"bsvd, {framework}", framework, *drivers}
    cases = json.loads(done.stdout)["cases"]
    for operation, result in [(x["operation"], y) for x in cases for y in x["results"]]:
        if result["solver"] in drivers:  # it works on A'A, so it may rightly be inexact
            # The covariance of three points has rank two, where it gives up.
            gave_up = "failed to converge" in (result["problem"] or "")
            if not (gave_up and operation.startswith("procrustes")):
                assert result["outcome"] in ("passed", "missed"), result
                assert result["error"] < 1e-3
            continue
        assert (result["outcome"], result["count"]) == ("passed", 9), result
        assert result["error"] < 1e-6
        assert 0 < result["ns_low"] <= result["ns_per_matrix"] <= result["ns_high"]


@pytest.fixture
def gesvda_batches(part, monkeypatch):
    """Gives PyTorch a gesvda on the CPU, and collects the shapes that it is called with."""
    shapes = []

    def thin_svd(a):
        shapes.append(a.shape)
        return torch.linalg.svd(a, full_matrices=False)

    xp = part("frameworks").with_thin_svd(torch, thin_svd)
    monkeypatch.setattr(part("frameworks").Torch, "with_gesvda", lambda _: xp)
    return shapes


@pytest.mark.parametrize(
    ("operation", "shapes", "left_out"),
    [
        ("svd,svd-backward,polar-both,pinv,pinv-backward,spectral", "3x3,5x3,3x5", set()),
        ("nearest-rotation-both,procrustes", "3x3", set()),
        ("svd-full", "3x3,5x3,3x5", {(5, 3), (3, 5)}),
        ("null-vector", "3x3,5x3,3x5", {(3, 5)}),
        ("matmul", "3x3", {(3, 3)}),
    ],
)
def test_gesvda_enters_wherever_thin_factors_do(speed, gesvda_batches, operation, shapes, left_out):
    options = ["--operation", operation, "--shape", shapes, "--count", 9, "--json"]
    for case in json.loads(speed(*TORCH, *options)[1])["cases"]:
        outcomes = [x["outcome"] for x in case["results"] if x["solver"] == "torch gesvda"]
        assert outcomes == ([] if (case["rows"], case["cols"]) in left_out else ["passed"]), case
    assert bool(gesvda_batches) == (operation != "matmul")


def test_pinv_by_another_svd_drops_zero_values(part, gesvda_batches):
    xp = part("frameworks").Torch(False).with_gesvda()
    inverse = xp.linalg.pinv(torch.tensor([[2.0, 0, 0], [0, 0, 0]]))
    assert (inverse.tolist(), gesvda_batches) == ([[0.5, 0], [0, 0], [0, 0]], [(2, 3)])


@pytest.mark.gpu
def test_gesvda_runs_on_a_gpu(speed):
    options = ["--device", "cuda", "--framework", "torch", "--shape", "9x3,3x9,100x40", "--json"]
    results = results_of(speed(*options, "--count", 20)[1])
    found = [x for x in results if x["solver"] == "torch gesvda"]
    assert [(x["count"], x["samples"] > 0) for x in found] == [(20, True)] * 6, found
    assert all(x["error"] < 1e-3 for x in found)


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((3, 3), 1 << 15),
        ((128, 3), 1 << 15),
        ((64, 64), 2048),
        ((128, 128), 2048),
        ((256, 256), 512),
    ],
)
def test_gesvda_gets_a_batch_at_every_size(part, shape, count):
    case = part("cases").Case("chosen", "svd", shape, "float32")
    assert part("measure").batch_size(case, False, True, 1 << 30, gesvda=True) == count


def test_the_fastest_peer_is_named(command, tmp_path):
    command += ["--dtype", "float32", "--operation", "svd,svd-backward"]
    if "--framework" in command:
        command += ["--framework", "torch"]
    table = subprocess.check_output([*command, "--save", tmp_path / "run.json"], text=True)
    marked = [x for x in table.splitlines() if "fastest peer" in x]
    for case in json.loads((tmp_path / "run.json").read_text())["cases"]:
        times = {x["solver"]: x["ns_per_matrix"] for x in case["results"]}
        peers = {x: t for x, t in times.items() if not x.startswith("bsvd")}
        assert peers.get(case["fastest_peer"]) == min(peers.values(), default=None)
        if peers:
            assert marked.pop(0).split()[0] == case["fastest_peer"]
    assert not marked


def test_eigen_uses_the_instructions_of_this_cpu():
    command = [c_program(), "--device", "cpu", *BRIEF, "--shape", "2x2", "--json"]
    report = json.loads(subprocess.check_output(command))
    assert "OpenBLAS" in report["peer_builds"]["OpenBLAS"]
    cache = (BUILD / "CMakeCache.txt").read_text()
    if "Eigen" not in report["peer_builds"] or "BSVD_CXX_HAS_NATIVE:INTERNAL=1" not in cache:
        pytest.skip("this build has no Eigen, or one for a CPU that its flags name")
    assert {"eigen", "bdcsvd"} <= {x["solver"] for x in report["cases"][0]["results"]}
    has_avx = "avx" in Path("/proc/cpuinfo").read_text().split()
    assert ("AVX" in report["peer_builds"]["Eigen"]) == has_avx


def test_every_section_runs(speed):
    code, printed, _ = speed(*TORCH, "--dtype", "float32")
    assert code == 0, printed
    for section in ("calls", "svd", "batches", "backward", "geometry", "eigh", "matmul"):
        assert f"== {section} " in printed
    assert "did not run" not in printed


def spoiled(function):
    """The function with its last matrix 1% too large."""

    def call(*arguments):
        result = function(*arguments)
        first = result[0] if isinstance(result, tuple) else result
        first[-1] *= 1.01
        return result

    return call


def with_a_wrong_gradient(function):
    return lambda a: function(2 * a - a.detach())


@pytest.mark.parametrize(
    ("name", "fault", "operation", "problem"),
    [
        ("svd", spoiled, "svd", "do not give A"),
        ("eigh", spoiled, "eigh", "do not give A"),
        ("eigh", with_a_wrong_gradient, "eigh-backward", "gradient differs"),
        ("matmul", spoiled, "matmul", "result differs"),
        ("pinv", lambda f: lambda a: f(a) * np.nan, "pinv", "not finite"),
        ("nearest_rotation", lambda _: lambda a: bsvd.polar(a).Q, "nearest-rotation", "differs"),
        ("polar", with_a_wrong_gradient, "polar-backward", "gradient differs"),
        ("null_vector", with_a_wrong_gradient, "null-vector-both", "gradient differs"),
    ],
)
def test_a_wrong_result_is_not_timed(speed, monkeypatch, name, fault, operation, problem):
    monkeypatch.setattr(bsvd, name, fault(getattr(bsvd, name)))
    options = [
        *TORCH,
        "--operation",
        operation,
        "--shape",
        "4x4",
        "--count",
        1000,
        "--dtype",
        "float32",
    ]
    code, printed, _ = speed(*options, "--json")
    ours, theirs = results_of(printed)
    assert (code, ours["outcome"], ours["ns_per_matrix"]) == (1, "missed", None)
    assert problem in ours["problem"]
    assert theirs["outcome"] == "passed"
    assert "WRONG" in speed(*options)[1]


def test_one_of_many_right_answers_is_not_judged(speed):
    code, printed, _ = speed(*TORCH, "--operation", "null-vector", "--shape", "3x5", "--json")
    assert code == 0
    assert {x["error"] for x in results_of(printed)} == {None}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("dtype", "scale", "judged"),
    [
        ("float32", 1e-42, False),
        ("float32", 1e-25, True),
        ("float32", 1e25, True),
        ("float32", 1e37, False),
        ("float64", 1e-315, False),
        ("float64", 1e-200, True),
        ("float64", 1e200, True),
        ("float64", 1e307, False),
    ],
)
def test_the_ends_of_the_range(speed, tmp_path, dtype, scale, judged):
    np.save(tmp_path / "a.npy", (gaussian(4, 3, 3, dtype=np.float64) * scale).astype(dtype))
    options = ["--operation", "svd,pinv,pinv-backward,matmul-both", "--count", 4, "--json"]
    code, printed, _ = speed(*TORCH, *options, tmp_path / "a.npy")
    assert code == 0, printed
    found = [x["error"] is not None for x in results_of(printed)[::2]]
    assert found == [judged, judged, False, judged]


@pytest.mark.parametrize(
    ("operation", "shape", "count"),
    [
        ("svd", (3, 3), 1 << 16),
        ("svd-both", (3, 3), 1 << 16),
        ("svd-backward", (3, 3), 1 << 20),
        ("svd", (1000, 3), 8),
        ("svd-backward", (64, 64), 256),
        ("procrustes", (1000, 3), 1 << 16),
        ("procrustes-backward", (1000, 3), 1 << 20),
        ("procrustes", (3, 40), 8),
        ("eigh", (32, 32), 1 << 14),
        ("eigh", (64, 64), 512),
    ],
)
def test_a_peers_batch_on_a_gpu(part, operation, shape, count):
    case = part("cases").Case("chosen", operation, shape, "float32")
    for fitting in (1 << 30, 100):
        assert part("measure").batch_size(case, False, True, fitting) == min(count, fitting)


def test_a_case_that_nothing_can_run_has_not_passed(speed):
    options = [*NUMPY, "--shape", "3x3", "--dtype", "float32", "--operation"]
    code, printed, _ = speed(*options, "svd-backward")
    assert code == 2
    assert "0 of 1 cases passed, and 1 skipped" in printed
    code, printed, _ = speed(*options, "svd,svd-backward")
    assert code == 0
    assert "1 of 2 cases passed, and 1 skipped" in printed


def test_a_lack_of_memory_is_explained(speed, tmp_path):
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**16, 3, 3)}
        np.lib.format.write_array_header_1_0(file, header)
    code, printed, _ = speed(*NUMPY, tmp_path / "huge.npy", "--shape", "100000000x100000000,2x2")
    assert (code, printed.count("out of memory")) == (3, 3)
    assert "2 of 5 cases passed" in printed
    code, _, errors = speed(*NUMPY, "--memory", 10**12)
    assert code == 3
    assert "try less --memory" in errors


def test_the_gpu_may_be_named_as_in_the_report(speed):
    code, _, errors = speed("--device", "cuda:0", "--framework", "numpy", "--shape", "2x2")
    assert code == 3
    assert "no framework can run on cuda:0" in errors


def test_all_may_be_an_item_of_a_list(speed):
    assert "2 of 2 cases" in speed(*NUMPY, "--shape", "2x2", "--dtype", "all")[1]
    assert "2 of 2 cases" in speed(*NUMPY, "--shape", "2x2", "--dtype", "float32,all")[1]


def test_a_failing_peer_is_only_reported(speed, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no luck")

    monkeypatch.setattr("torch.linalg.svd", fail)
    code, printed, _ = speed(*TORCH, "--shape", "2-3xsame")
    assert code == 0
    assert printed.count("did not run: RuntimeError: no luck") == 4


def test_a_missing_framework_is_skipped_aloud(speed, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    code, printed, _ = speed("--device", "cpu", "--framework", "jax,numpy", "--shape", "2x2")
    assert code == 0
    assert "Skipping jax: it cannot be imported" in printed
    code, _, errors = speed("--device", "cpu", "--framework", "jax,cupy")
    assert code == 3
    assert "no framework can run on cpu" in errors


def test_files(speed, tmp_path):
    a = gaussian(2, 5, 4, 3, dtype=np.float32)
    a[0, 0, 0, 0] = np.nan
    a[0, 2] = np.finfo(a.dtype).max
    np.save(tmp_path / "good.npy", a)
    names = ["complex.npy", "archive.npz", "vector.npy", "empty_batch.npy", "absent.npy"]
    bad = [ROOT / "tests/bench/npy" / x for x in names]
    code, printed, _ = speed(*TORCH, *bad, tmp_path / "good.npy")
    assert code == 2
    reasons = ["not complex", "not a .npy file", "(..., rows, cols)", "no finite", "No such file"]
    for text in [*reasons, "svd 4x3 float32 good.npy", "1 of 6 cases passed"]:
        assert text in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--section fast", "not 'fast'"),
        ("--shape 3x3,5-2x3", "not '5-2x3'"),
        ("--shape 100000000000x3", "sizes up to 2147483647"),
        ("--shape 1-1000000000x3", "more than 65536 shapes"),
        ("--count 1e6", "whole number"),
        ("--dtype float16", "float32, float64"),
        ("--json --save out.json", "--save goes with the table"),
        ("--from absent.json --plots here", "cannot read absent.json"),
        ("--operation nearest-rotation --shape 9x3 --device cpu --framework numpy", "square"),
    ],
)
def test_bad_usage(speed, arguments, message):
    code, printed, errors = speed(*arguments.split())
    assert code == 2
    assert message in printed + errors
