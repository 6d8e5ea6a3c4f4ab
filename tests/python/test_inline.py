"""A user's program on bsvd/inline.h gives the library's bits, from the installed headers alone."""

import ctypes
import os
import platform
import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

import bsvd
from inline_support import (
    WARNINGS,
    assert_quiet,
    assert_same_answers,
    compile_with,
    eigen_options,
    hard_matrices,
    real_matrices,
    requests_and_answers,
)
from support import ROOT, run_snippets

PROGRAM = ROOT / "tests/inline/program.c"
ALL = [f"{n}{letter}" for n in (2, 3, 4) for letter in "fd"]
TYPES = {"f": ("float", np.float32), "d": ("double", np.float64)}
NATIVE = "-march=native" if platform.machine() == "x86_64" else ""
NVCC = "nvcc -x cu -std=c++17 -Werror all-warnings"

# Each compiler, and the sizes and types that it takes unless BSVD_ALL_INLINE=1.
ON_CPU = {
    f"gcc -std=gnu11 -O2 {WARNINGS}": ["3f"],
    f"gcc -std=c11 -O0 {WARNINGS}": ["3d", "4d"],
    f"g++ -xc++ -std=c++17 -O3 {NATIVE} -ffp-contract=fast {WARNINGS}": ["2f"],
    f"clang -std=c11 -O0 {WARNINGS}": ["4f"],
    f"clang++ -xc++ -std=c++17 -O2 {NATIVE} -ffp-contract=fast {WARNINGS}": ["2f"],
    f"{NVCC} -O1 -Xcompiler=-Wall,-Wextra,-Werror --Ofast-compile=max -arch=sm_75": ["2d"],
}


def options_for(name, include):
    return [f"-I{include}", f"-DNAME={name}", f"-DREAL={TYPES[name[1]][0]}"]


@cache
def loop_of(command, name, include):
    path = include.parent / f"{abs(hash((command, name)))}.so"
    shared = "-Xcompiler=-fPIC" if command.startswith("nvcc") else "-fPIC"
    options = [*options_for(name, include), PROGRAM, shared, "-shared", "-o", path, "-lm"]
    assert_quiet(compile_with(command, *options))

    def loop(requests):
        requests = requests.copy()
        ctypes.CDLL(path).loop(requests.ctypes, len(requests))
        return requests

    return loop


@cache
def cases(matrices, name):
    return requests_and_answers(matrices(int(name[0]), TYPES[name[1]][1]))


every_input = pytest.mark.parametrize("matrices", [hard_matrices, real_matrices])
WHOLE = os.environ.get("BSVD_ALL_INLINE") == "1"


@every_input
@pytest.mark.parametrize(
    ("command", "name"), [(x, name) for x in ON_CPU for name in (ALL if WHOLE else ON_CPU[x])]
)
def test_the_bits_on_a_cpu(include, command, name, matrices):
    asked, expected = cases(matrices, name)
    assert_same_answers(loop_of(command, name, include)(asked), expected)


@pytest.fixture
def usual(include):
    return loop_of(next(iter(ON_CPU)), "3f", include)


def test_the_callers_mode_changes_nothing_and_stays(usual):
    asked, expected = cases(hard_matrices, "3f")
    tiny = np.float32(1e-38)
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush subnormal numbers")
    try:
        found, still_flushes = usual(asked), tiny / 4 == 0
    finally:
        torch.set_flush_denormal(False)
    assert still_flushes
    assert_same_answers(found, expected)


def whole_svds():
    asked, expected = cases(hard_matrices, "3f")
    chosen = (asked["function"] == 0) & (asked["present"] == 15)
    return asked[chosen], expected[chosen]


def test_an_output_may_be_the_input(usual):
    asked, expected = whole_svds()
    asked["function"] = 8
    found = usual(asked)["operands"]
    assert found[:, [0, 2, 3]].tobytes() == expected["operands"][:, 1:4].tobytes()


def test_an_unknown_flag(usual):
    asked, _ = whole_svds()
    asked["flags"] |= 2
    found = usual(asked)
    assert np.all(found["status"] == bsvd.Status.INVALID)
    assert np.isnan(found["operands"][:, 1:4, :3]).all()


HEADER = "#include <bsvd/inline.h>\n"


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{x} {flag}"
            for x in ("gcc", "clang")
            for flag in ("-ffast-math", "-ffinite-math-only")
        ),
        "gcc -funsafe-math-optimizations",
    ],
)
def test_fast_math_is_refused(include, command):
    errors = compile_with(
        command, f"-I{include}", "-fsyntax-only", "-xc", "-", source=HEADER
    ).stderr
    assert "fast-math: add -fno-fast-math" in errors


@pytest.mark.parametrize("name", ALL if WHOLE else ["2f"])
def test_clang_finds_nothing_to_fuse_on_aarch64(include, name):
    """No pragma stops it there."""
    if not Path("/usr/aarch64-linux-gnu/include").exists() and platform.machine() != "aarch64":
        pytest.skip("the C headers for AArch64 are not installed")
    command, counts = "clang --target=aarch64-linux-gnu -O2 -S -o -", []
    for mode in ("off", "fast"):
        child = compile_with(command, f"-ffp-contract={mode}", *options_for(name, include), PROGRAM)
        counts.append(len(re.findall(r"\t(fn?madd|fn?msub|fmla|fmls)\b", child.stdout)))
    assert counts[0] == counts[1] > 0


def test_it_defines_only_its_own_names(include):
    """Outside strings, any other word is one of the language's or a compiler's."""
    text = (include / "bsvd/inline_source.h").read_text().split("#endif", 1)[1]
    words = set(re.findall(r"(?<![\w#])(?<!\d\.)[A-Za-z]\w*", re.sub(r'".*?"', "", text)))
    others = {x for x in words if not x.lower().startswith("bsvd_")}
    language = """asm bool break char const constexpr continue defined do double else enum false
    float for if inline int long nullptr operator return sizeof static static_assert struct true
    typedef unsigned void volatile while always_inline noinline unused
    fenv_t fegetenv fesetenv FE_DFL_ENV"""
    assert others <= set(language.split())
    declared = re.findall(r"#define (\w+)", text + (include / "bsvd/inline.h").read_text())
    assert all(x.lower().startswith("bsvd_") for x in declared)


def test_beside_other_headers(include):
    """They come first, so that their macros would show."""
    theirs = Path(torch.__file__).with_name("include")
    if not (theirs / "ATen/ATen.h").exists():
        pytest.skip("PyTorch has no headers here")
    headers = ["complex", "complex.h", "Eigen/Dense", "ATen/ATen.h"]
    source = "".join(f"#include <{x}>\n" for x in headers)
    source += "using namespace std; using namespace Eigen; using namespace at;\n"
    source += "#include <bsvd/eigen.hpp>\n"
    source += "float f(const Matrix3f &a) { return bsvd::svd(a).s(0); }\n"
    options = [f"-I{include}", *eigen_options(), f"-isystem{theirs}"]
    command = f"g++ -std=c++20 {WARNINGS} -fsyntax-only"
    assert_quiet(compile_with(command, *options, "-xc++", "-", source=source))


def test_the_package_has_the_same_headers(include):
    ours = Path(bsvd.get_include())
    if ROOT / "python" in ours.parents:
        pytest.skip("bsvd is imported from its sources, not installed")
    for path in include.rglob("*.h*"):
        assert (ours / path.relative_to(include)).read_text() == path.read_text()


def test_nvrtc_compiles_it(include):
    if not shutil.which("nvcc"):
        pytest.skip("the CUDA toolkit is not installed")
    nvrtc = ctypes.CDLL(Path(shutil.which("nvcc")).resolve().parents[1] / "lib64/libnvrtc.so")
    program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), PROGRAM.read_bytes(), None, 0, None, None)
    options = [x.encode() for x in options_for("2d", include)]
    code = nvrtc.nvrtcCompileProgram(program, 3, (ctypes.c_char_p * 3)(*options))
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (code, log.value) == (0, b"")


@cache
def kernel_of(compiler, name, include):
    cupy = pytest.importorskip("cupy")
    kind, *options = [*compiler.split(), *options_for(name, include)]
    if kind == "nvrtc":
        return cupy.RawKernel(PROGRAM.read_text(), "kernel", ("-std=c++17", *options))
    path = include.parent / f"{abs(hash((compiler, name)))}.cubin"
    assert_quiet(compile_with(NVCC, *options, "-arch=native", "-cubin", PROGRAM, "-o", path))
    return cupy.RawModule(path=str(path)).get_function("kernel")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("compiler", "name"),
    [
        *(("nvcc", x) for x in ALL),
        *(("nvrtc", x) for x in ("2f", "3f", "4d")),  # CuPy flushes subnormal numbers
        *(("nvcc --use_fast_math", x) for x in ("3f", "2d")),
    ],
)
@every_input
def test_the_bits_on_a_gpu(include, compiler, name, matrices):
    kernel, cupy = kernel_of(compiler, name, include), pytest.importorskip("cupy")
    asked, expected = cases(matrices, name)
    requests = cupy.asarray(asked.view(np.uint8))
    kernel((len(asked) * 2 // 128 + 1,), (128,), (requests, np.int32(len(asked))))
    assert_same_answers(requests.get().view(asked.dtype), expected)


@pytest.mark.gpu
def test_the_manuals_kernel(include, monkeypatch):
    pytest.importorskip("cupy")
    monkeypatch.setattr(bsvd, "get_include", lambda: str(include))
    run_snippets("docs/inline.md", with_cupy=True)
