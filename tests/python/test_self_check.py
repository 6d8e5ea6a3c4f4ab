"""`python -m bsvd`. A mock of the CUDA driver stands in for GPUs, with the CPU as their kernels."""

import ctypes
import re
import sys
from functools import partial

import pytest

import bsvd
from bsvd import _library, _memory
from bsvd.__main__ import main
from bsvd._check import cases, cpu, driver
from bsvd._operations import OPERATIONS
from c_support import shared_library
from support import run_child

RECORDED = cases.read_hashes(cases.HASHES)
MATCH = f"all {len(RECORDED)} results have the recorded bits"

# Device handles differ from their ordinals, and memory needs a current context.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef unsigned long long address;
int start_error, wait_error, gpus = 1, current = -1, retained, allocations;
static int contexts[2];
int cuInit(unsigned flags) { return flags ? 1 : start_error; }
int cuGetErrorString(int error, const char **text) { *text = "mock trouble"; return 0; }
int cuDeviceGetCount(int *count) { *count = gpus; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = 10 + ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, size, "Mock %d", device);
    return 0;
}
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? 8 : attribute == 76 ? device - 4 : -1;
    return 0;
}
int cuDevicePrimaryCtxRetain(int **context, int device) {
    *context = &contexts[device - 10], retained++;
    return 0;
}
int cuDevicePrimaryCtxRelease_v2(int device) { retained--; return 0; }
int cuCtxSetCurrent(int *context) { current = context ? context - contexts : -1; return 0; }
int cuCtxSynchronize(void) { return wait_error; }
int cuMemAlloc_v2(address *memory, size_t bytes) {
    if (current < 0 || bytes == 0) return 1;
    *memory = (address)malloc(bytes), allocations++;
    return 0;
}
int cuMemFree_v2(address memory) { free((void *)memory), allocations--; return 0; }
int cuMemcpyHtoD_v2(address to, const void *from, size_t bytes) {
    memcpy((void *)to, from, bytes);
    return 0;
}
int cuMemcpyDtoH_v2(void *to, address from, size_t bytes) {
    memcpy(to, (void *)from, bytes);
    return 0;
}
"""


run_program = partial(run_child, sys.executable, "-m", "bsvd")


def test_on_the_cpu():
    child = run_program(BSVD_NUM_THREADS="3", BSVD_ISA="portable", CUDA_VISIBLE_DEVICES="-1")
    assert (child.returncode, child.stderr) == (0, ""), child.stdout
    lines = dict(line.partition(" ")[::2] for line in child.stdout.splitlines())
    lines = {label: text.strip() for label, text in lines.items()}
    assert (lines["bsvd"], lines["library"]) == (bsvd.__version__, _library.PATH)
    names = re.fullmatch("runs (portable.*); calls use portable; threads: 3", lines["CPU"])[1]
    assert {lines[name] for name in names.split(", ")} == {MATCH}
    assert "not built in" in lines["CUDA"] or lines["GPU"].startswith("none: ")
    assert "OK" in lines


@pytest.mark.gpu
def test_on_a_gpu():
    child = run_program()
    assert child.returncode == 0, child.stdout + child.stderr
    assert re.search(f"GPU 0 .*compute capability.*\nGPU 0 +{MATCH}", child.stdout)


def test_it_needs_numpy_alone():
    child = run_program(PYTHONPROFILEIMPORTTIME="1", CUDA_VISIBLE_DEVICES="-1")
    imported = set(re.findall(r"\| +(\w+)", child.stderr))
    assert child.returncode == 0
    assert {"bsvd", "numpy"} <= imported
    assert imported.isdisjoint({"torch", "jax", "cupy", "dask", "ml_dtypes", "scipy"})


def test_help():
    child = run_program("--help")
    assert child.returncode == 0
    assert re.search("usage: python -m bsvd.*exit status", child.stdout, re.S)


def test_a_flag_cannot_be_abbreviated(tmp_path):
    with pytest.raises(SystemExit, match="2"):
        main(["--w", str(tmp_path / "hashes")])
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("variable", ["BSVD_ISA", "BSVD_NUM_THREADS"])
def test_a_bad_variable_gets_one_line(variable):
    child = run_program(**{variable: "abacus"})
    assert child.returncode == 2
    assert re.fullmatch(f'python -m bsvd: .*{variable} is "abacus"; expected .*\n', child.stderr)


def test_every_operation_is_recorded_in_every_type():
    covered = {tuple(name.split()[0:3:2]) for name in RECORDED}
    in_c = [name for name, x in OPERATIONS.items() if not x.evaluate]
    assert covered == {(x, y) for x in in_c for y in ("float16", "float32", "float64")}
    assert len(set(RECORDED.values())) == len(RECORDED)


def test_writing_the_hashes(tmp_path, capsys):
    assert main(["--write-hashes", str(tmp_path / "hashes.txt")]) == 0
    assert (tmp_path / "hashes.txt").read_text() == cases.HASHES.read_text()
    assert main(["--write-hashes", str(tmp_path / "absent/hashes.txt")]) == 2
    assert "absent" in capsys.readouterr().err


class Machine:
    """Has CUDA built in and a mock driver. Each call goes through `kernel`."""

    def __init__(self, monkeypatch, path):
        self.driver, self.architectures, self.contexts = ctypes.CDLL(path), "80 90", set()
        text, make_plan = _library.text, _memory.make_plan

        def mock_text(name, *arguments):
            asks = name == "bsvd_cuda_architectures"
            return self.architectures if asks else text(name, *arguments)

        def mock_plan(operation, settings, backend, *layouts):
            # A build without CUDA has no query for it.
            plan = make_plan(operation, settings, _library.CPU, *layouts)
            return plan._replace(
                function=lambda *arguments: self.call(operation.name, plan.function, *arguments),
                workspace_bytes=256 * (backend == _library.CUDA),
            )

        monkeypatch.setattr(driver, "LIBRARY", path)
        monkeypatch.setattr(_library, "text", mock_text)
        monkeypatch.setattr(_memory, "make_plan", mock_plan)

    def __getitem__(self, name):
        return ctypes.c_int.in_dll(self.driver, name)

    def call(self, name, function, context, *arguments):
        _, backend, device, _, isa, stream, workspace, size = _library.CONTEXT.unpack(context)
        self.contexts.add((backend, device, isa))
        if backend == _library.CUDA:
            assert (device, stream, workspace != 0, size) == (self["current"].value, 0, True, 256)
            context = None
        return self.kernel((backend, device, isa), name, function, context, *arguments)

    def kernel(self, place, name, function, *arguments):
        return function(*arguments)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    return Machine(monkeypatch, shared_library(tmp_path, DRIVER))


@pytest.fixture
def few_cases(monkeypatch, tmp_path):
    """Only those of 3x3 float32 matrices."""
    kept = [case for case in cases._cases() if str(case) == "3x3 float32"]
    monkeypatch.setattr(cases, "_cases", lambda: kept)
    monkeypatch.setattr(cases, "HASHES", tmp_path / "hashes.txt")
    cases.write_hashes(
        cases.HASHES, {x: y for x, y in RECORDED.items() if x.endswith(" 3x3 float32")}
    )


def test_each_instruction_set_and_gpu_is_checked(machine, capsys):
    machine["gpus"].value = 2
    assert main([]) == 0
    assert re.search(
        f"architectures 80 90\nGPU 0 +Mock 10, compute capability 8.6\nGPU 0 +{MATCH}\n"
        f"GPU 1 +Mock 11, compute capability 8.7\nGPU 1 +{MATCH}\nOK\n$",
        capsys.readouterr().out,
    )
    on_cpu = {(_library.CPU, 0, x.context_fields(None)[3]) for x in cpu.instruction_sets()}
    assert machine.contexts == on_cpu | {(_library.CUDA, 0, 0), (_library.CUDA, 1, 0)}
    assert (machine["retained"].value, machine["allocations"].value) == (0, 0)


@pytest.mark.usefixtures("few_cases")
@pytest.mark.parametrize(
    ("label", "faulty"), [("portable", (_library.CPU, 0, 1)), ("GPU 0", (_library.CUDA, 0, 0))]
)
def test_one_wrong_bit_is_found_and_named(machine, capsys, label, faulty):
    def kernel(place, name, function, *arguments):
        code = function(*arguments)
        if (place, name) == (faulty, "pinv_backward"):
            (grad_a,) = _library.POINTER.unpack_from(arguments[3])
            ctypes.c_uint32.from_address(grad_a + 400).value ^= 1
        return code

    machine.kernel = kernel
    assert main([]) == 1
    output = capsys.readouterr().out
    assert re.search(f"{label} +FAILED: 1 of .*\n +pinv_backward 3x3 float32\n", output)
    assert output.count("FAILED") == 2


def test_a_gpu_that_writes_nothing(machine, capsys):
    machine.kernel = lambda place, _, f, *arguments: 0 if place[0] else f(*arguments)
    assert main([]) == 1
    count = len(RECORDED)
    pattern = rf"GPU 0 +FAILED: {count} of {count} .*and \d+ more, of .*procrustes"
    assert re.search(pattern, capsys.readouterr().out, re.S)


@pytest.mark.usefixtures("few_cases")
def test_a_gpu_that_the_library_refuses(machine, capsys):
    """The library's message is shown, and the next GPU is still checked."""

    def kernel(place, name, function, context, *arguments):
        refused = place == (_library.CUDA, 0, 0)
        return function(_library.context(77) if refused else context, *arguments)

    machine["gpus"].value, machine.kernel = 2, kernel
    assert main([]) == 1
    assert re.search("GPU 0 +FAILED: bsvd_svd.*77.*\n.*\nGPU 1 +all", capsys.readouterr().out)
    assert machine["retained"].value == 0


@pytest.mark.usefixtures("few_cases")
@pytest.mark.parametrize(
    ("variable", "value", "status", "line"),
    [
        ("gpus", 0, 0, "none: the CUDA driver shows no GPU"),
        ("start_error", 100, 0, "none: the CUDA driver shows no GPU"),
        ("start_error", 34, 0, "none: there is no CUDA driver"),
        ("start_error", 803, 1, "FAILED: cuInit: mock trouble (error 803)"),
        ("wait_error", 700, 1, "FAILED: cuCtxSynchronize: mock trouble (error 700)"),
    ],
)
def test_what_the_driver_says(machine, capsys, variable, value, status, line):
    machine[variable].value = value
    assert main([]) == status
    assert line in capsys.readouterr().out


@pytest.mark.usefixtures("few_cases")
def test_without_a_driver_or_without_cuda(machine, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(driver, "LIBRARY", str(tmp_path / "absent.so"))
    assert main([]) == 0
    assert "none: there is no CUDA driver" in capsys.readouterr().out
    machine.architectures = None
    assert main([]) == 0
    assert "not built in" in capsys.readouterr().out
