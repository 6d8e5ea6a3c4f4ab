"""bench/speed.py checks what it times, explains bad input, and draws its plots."""

import errno
import importlib
import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

import bsvd
from support import BUILD, ROOT, gaussian

BRIEF = ["--time", "1", "--memory", "1"]
NUMPY = ["--device", "cpu", "--framework", "numpy"]
TORCH = ["--device", "cpu", "--framework", "torch"]
HEADER = {"program": "speed.py", "format": 1}
needs_matplotlib = pytest.mark.skipif(not find_spec("matplotlib"), reason="needs matplotlib")


@pytest.fixture
def speed(monkeypatch, capsys):
    """Runs the script, and gives its exit code, stdout and stderr."""
    monkeypatch.syspath_prepend(ROOT / "bench")
    main = importlib.import_module("speed").main

    def run(*arguments):
        brief = [] if "--from" in arguments else BRIEF
        try:
            code = main([*brief, *map(str, arguments)])
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def part(speed):
    """Imports a module of the script."""
    return lambda name: importlib.import_module(f"pyspeed.{name}")


def c_program():
    program = BUILD / "bin/bsvd-speed"
    if not program.exists():
        pytest.skip("bsvd-speed is not built")
    return program


@pytest.fixture(params=["bsvd-speed", "speed.py"])
def command(request):
    """The command line of a short run of either program."""
    if request.param == "bsvd-speed":
        return [c_program(), "--device", "cpu", *BRIEF, "--shape", "2x2"]
    return [sys.executable, ROOT / "bench/speed.py", *NUMPY, *BRIEF, "--shape", "2x2"]


def results_of(printed):
    report = json.loads(printed, parse_constant=lambda x: pytest.fail(f"{x} is not JSON"))
    return [x for case in report["cases"] for x in case["results"]]


@pytest.mark.parametrize(
    ("framework", "operations"),
    [("torch", "all"), ("numpy", "all"), ("jax", "svd,svd-backward,nearest-rotation-both")],
)
def test_every_contender_is_right_and_timed(device, framework, operations):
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
    for result in results:
        if result["solver"] in drivers:  # it works on A'A, so it may rightly be inexact
            if "failed to converge" not in (result["problem"] or ""):  # at deficient rank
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

    xp = part("drivers").with_thin_svd(torch, thin_svd)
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
    [((3, 3), 1 << 15), ((128, 3), 1 << 15), ((64, 64), 2048), ((256, 256), 512)],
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
    for section in ("calls", "svd", "batches", "backward", "geometry", "matmul"):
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


@pytest.mark.parametrize(
    ("option", "path"),
    [
        ("--save", "absent/x"),
        ("--save", "."),
        pytest.param("--plots", "file/x", marks=needs_matplotlib),
    ],
)
def test_a_bad_output_path_stops_before_measuring(speed, tmp_path, option, path):
    (tmp_path / "file").touch()
    code, printed, errors = speed(*NUMPY, "--shape", "2x2", option, tmp_path / path)
    assert (code, printed) == (2, "")
    assert "cannot write" in errors


def contents(folder):
    return {x.name: x.read_text() for x in folder.iterdir() if not x.is_symlink()}


@pytest.mark.parametrize("name", ["a.npy", "--json", "-h"])
def test_save_without_a_name_is_refused(command, tmp_path, name):
    (tmp_path / "a.npy").write_text("matrices")
    done = subprocess.run(
        [*command, f"--save={name}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert f"a name for the JSON report, not '{name}'" in done.stderr
    assert contents(tmp_path) == {"a.npy": "matrices"}


@pytest.mark.parametrize("name", ["earlier.json", "new.json", "link.json"])
def test_an_interrupted_run_saves_nothing(command, tmp_path, name):
    (tmp_path / "earlier.json").write_text("earlier")
    (tmp_path / "link.json").symlink_to("new.json")
    long_run = [*command, "--shape", "2-64x2-64", "--save", tmp_path / name]
    with subprocess.Popen(long_run, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert contents(tmp_path) == {"earlier.json": "earlier"}


def test_a_failed_write_keeps_the_earlier_report(command, tmp_path):
    (tmp_path / "run.json").write_text("earlier")
    no_room = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh"]
    done = subprocess.run(
        [*no_room, *command, "--save", tmp_path / "run.json"], capture_output=True
    )
    assert done.returncode == 3
    assert b"File too large" in done.stderr
    assert contents(tmp_path) == {"run.json": "earlier"}


def test_saving_keeps_links_and_permissions(command, tmp_path):
    report, link = tmp_path / "run.json", tmp_path / "latest.json"
    report.touch(0o600)
    link.symlink_to(report)
    subprocess.run([*command, "--save", link], capture_output=True, check=True)
    assert results_of(report.read_text())
    assert (link.is_symlink(), report.stat().st_mode & 0o777) == (True, 0o600)


def test_saving_follows_links_to_a_new_file(command, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "latest.json").symlink_to(tmp_path / "runs/today.json")
    (tmp_path / "runs/today.json").symlink_to("run.json")
    subprocess.run([*command, "--save", tmp_path / "latest.json"], capture_output=True, check=True)
    assert results_of((tmp_path / "runs/run.json").read_text())


@pytest.mark.parametrize(
    ("target", "cause"), [("link.json", errno.ELOOP), ("absent/run.json", errno.ENOENT)]
)
def test_a_link_that_leads_nowhere_stops_before_measuring(command, tmp_path, target, cause):
    link = tmp_path / "link.json"
    link.symlink_to(target)
    done = subprocess.run([*command, "--save", link], capture_output=True, text=True)
    assert (done.returncode, done.stdout, link.is_symlink()) == (2, "", True)
    assert os.strerror(cause) in done.stderr


def test_saving_to_stdout_follows_the_table(command, tmp_path):
    command += ["--save", "/dev/stdout"]
    with (tmp_path / "log").open("w") as log:
        subprocess.run(command, stdout=log, check=True)
    for printed in (subprocess.check_output(command, text=True), (tmp_path / "log").read_text()):
        table, brace, rest = printed.partition("{")
        assert "2 of 2 cases passed" in table
        assert results_of(brace + rest)


def report_of(solvers, device="cpu", **changes):
    """A run at two sizes, in which each solver takes the time that is given for it."""
    case = {"section": "svd", "input": "gaussian", "operation": "svd", "layout": "row-major"}
    case |= {"device": device, "dtype": "float32", "count": 0, "floor_ns": 1}
    case["results"] = [{"solver": x, "count": 9, "ns_per_matrix": t} for x, t in solvers.items()]
    cases = [{**case, "rows": n, "cols": n, **changes} for n in (2, 3)]
    return {**HEADER, "copies": [{"device": device, "model": "a model"}], "cases": cases}


@pytest.mark.parametrize(
    ("report", "where"),
    [
        ([], "report is"),
        ({"cases": [], "copies": []}, "report.program is missing"),
        ({**HEADER, "program": "bsvd-accuracy"}, "it is from bsvd-accuracy"),
        ({**HEADER, "format": 2}, "its format is 2, not 1; use a newer bsvd"),
        ({**HEADER, "cases": [{}], "copies": [{}]}, "copies[0].device"),
        ({**HEADER, "cases": [{}], "copies": []}, "cases[0].section"),
        (report_of({"bsvd": "fast"}), "results[0].ns_per_matrix"),
        (report_of({"bsvd": 1}, rows=-2), "rows is out of range"),
        (report_of({"bsvd": 1}, threads=[]), "threads"),
    ],
)
def test_a_malformed_report(speed, tmp_path, report, where):
    (tmp_path / "run.json").write_text(json.dumps(report))
    code, _, errors = speed("--from", tmp_path / "run.json", "--plots", tmp_path)
    assert code == 2
    assert where in errors


@pytest.mark.parametrize(
    "unused", ["a.npy", "--json", "--save x", "--time 30", "--seed 0", "--shape 3x3"]
)
def test_from_refuses_what_it_would_ignore(speed, tmp_path, unused):
    (tmp_path / "run.json").write_text(json.dumps(report_of({"bsvd": 1})))
    code, _, errors = speed("--from", tmp_path / "run.json", "--plots", tmp_path, *unused.split())
    assert code == 2
    assert f"does not go with {unused.split()[0]}" in errors


def test_the_gpu_may_be_named_as_in_the_report(speed):
    code, _, errors = speed("--device", "cuda:0", "--framework", "numpy", "--shape", "2x2")
    assert code == 3
    assert "no framework can run on cuda:0" in errors


def test_all_may_be_an_item_of_a_list(speed):
    assert "2 of 2 cases" in speed(*NUMPY, "--shape", "2x2", "--dtype", "all")[1]
    assert "2 of 2 cases" in speed(*NUMPY, "--shape", "2x2", "--dtype", "float32,all")[1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_in_any_unicode_encoding(part, tmp_path, encoding):
    report = report_of({"bsvd": 1}, input="é.npy")
    (tmp_path / "run.json").write_text(json.dumps(report, ensure_ascii=False), encoding)
    assert part("reports").read_report(tmp_path / "run.json") == report


@needs_matplotlib
@pytest.mark.parametrize("name", ["bsvd-speed-1.json", "speed.py-1.json"])
def test_reports_of_format_1_still_open(speed, tmp_path, name):
    """The files stand for those that users have saved, so never write them again."""
    assert speed("--from", ROOT / "tests/bench/reports" / name, "--plots", tmp_path)[0] == 0
    assert (tmp_path / "speed-size-cpu.png").exists()


@needs_matplotlib
def test_a_new_report_is_drawn_beside_an_old_one(speed, command, tmp_path):
    new = tmp_path / "new.json"
    subprocess.run([*command, "--shape", "4x4", "--save", new], capture_output=True, check=True)
    old = sorted(ROOT.glob("tests/bench/reports/*.json"))
    assert speed("--from", new, *old, "--plots", tmp_path)[0] == 0
    assert (tmp_path / "speed-size-cpu.png").exists()


def test_the_report_names_its_format_and_what_was_skipped(speed):
    options = ["--device", "cpu", "--framework", "numpy,cupy", "--shape", "2x2", "--json"]
    report = json.loads(speed(*options, "--operation", "svd,svd-backward")[1])
    assert report.items() >= {**HEADER, "passed": 2, "skipped": 2}.items()
    assert list(report["skipped_frameworks"]) == ["cupy"]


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


@needs_matplotlib
def test_unlike_times_do_not_share_a_line(part, monkeypatch, tmp_path):
    def lines(*runs):
        figures = []
        monkeypatch.setattr(
            "matplotlib.figure.Figure.savefig", lambda x, *_, **__: figures.append(x)
        )
        part("plots").draw(runs, tmp_path)
        return {x.get_label(): list(x.get_ydata()) for x in figures[0].axes[0].get_lines()}

    python = {"bsvd, torch": 5, "torch": 6}
    assert lines(report_of({"bsvd": 2}, "cuda:0", threads=0), report_of(python, "cuda:0")) == {
        "bsvd from C": [2, 2],
        "bsvd from PyTorch": [5, 5],
        "PyTorch": [6, 6],
        "memory floor": [1, 1],
    }
    assert lines(report_of({**python, "torch gesvda": 7}, "cuda:0"))["PyTorch, gesvda"] == [7, 7]
    threaded = report_of({"bsvd": 2, "bsvd, one thread": 3, "gesvd": 4, "bdcsvd": 7}, threads=8)
    assert lines(threaded, report_of(python)) == {
        "bsvd from C, 8 threads": [2, 2],
        "bsvd from C, 1 thread": [3, 3],
        "LAPACK gesvd, 1 thread": [4, 4],
        "Eigen BDCSVD, 1 thread": [7, 7],
        "bsvd from PyTorch, default threads": [5, 5],
        "PyTorch, default threads": [6, 6],
        "memory floor, 1 thread": [1, 1],
    }


def assert_plots(folder, colour):
    from matplotlib.image import imread

    assert sorted(x.name for x in folder.iterdir()) == ["speed-batch-cpu.png", "speed-size-cpu.png"]
    for path in folder.iterdir():
        pixels = imread(path)[..., :3]
        assert (abs(pixels - np.array(colour) / 255).max(-1) < 0.02).sum() > 200


@needs_matplotlib
def test_plots_of_saved_runs(speed, tmp_path):
    sizes, batches = tmp_path / "sizes.json", tmp_path / "batches.json"
    assert speed(*TORCH, "--shape", "2-4xsame", "--save", sizes)[0] == 0
    assert speed(*TORCH, "--shape", "3x3", "--count", "1,10", "--save", batches)[0] == 0
    assert speed("--from", sizes, "--from", batches, "--plots", tmp_path / "plots")[0] == 0
    assert_plots(tmp_path / "plots", [0xCC, 0x79, 0xA7])
    code, _, errors = speed(*TORCH, "--shape", "3x3", "--plots", tmp_path / "plots")
    assert code == 2
    assert "nothing to plot" in errors


@needs_matplotlib
def test_plots_of_the_c_program(speed, tmp_path):
    options = ["--device", "cpu", "--section", "batches", "--shape", "2-4xsame", "absent.npy"]
    subprocess.run(
        [c_program(), *BRIEF, *options, "--save", tmp_path / "c.json"], capture_output=True
    )
    assert speed("--from", tmp_path / "c.json", "--plots", tmp_path / "plots")[0] == 0
    assert_plots(tmp_path / "plots", [0x00, 0x72, 0xB2])
