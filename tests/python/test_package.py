"""Importing the package, and its agreement with the header."""

import ctypes
import re

import pytest

import bsvd
from bsvd import _layout, _library
from bsvd._operations import OPERATIONS
from bsvd._settings import Settings
from c_support import shared_library
from support import ROOT, run_python

HEADER = (ROOT / "include/bsvd.h").read_text()
IN_C = {name: x for name, x in OPERATIONS.items() if not x.evaluate}
STRIDES = (11, 12, 13, 14, 15, -16)


def constants(prefix):
    return {name: int(x) for name, x in re.findall(rf"\b{prefix}(\w+) (?:= )?(\d+)\b", HEADER)}


def test_version_is_the_headers():
    assert bsvd.__version__ == "{MAJOR}.{MINOR}.{PATCH}".format(**constants("BSVD_VERSION_"))


def test_status_flags_are_the_headers():
    assert dict(bsvd.Status.__members__) == constants("BSVD_STATUS_")
    assert f"#define BSVD_NO_RESULT_MASK {bsvd.NO_RESULT_MASK:#x}\n" in HEADER


def test_constants_are_the_headers():
    names = ["FLOAT32", "FLOAT64", "FLOAT16", "BFLOAT16", "CPU", "CUDA", "SIGNED", "TIE_RTOL_SET"]
    for name in [
        *names,
        "NO_NOISE_RULE",
        "PINV_RTOL_SET",
        "FIT_SCALE",
        "PROJECT",
        "NO_CENTER",
        "INT32",
        "INT64",
        "MAX_BATCH_DIMS",
    ]:
        assert getattr(_library, name) == constants("BSVD_")[name]


def test_the_table_of_operations_is_the_headers():
    declared = dict(re.findall(r"bsvd_code bsvd_(\w+)\(([^)]*)\)", HEADER))
    assert {name for name in declared if f"{name}_workspace" in declared} == {*IN_C, "call"}
    for name, operation in IN_C.items():
        arguments = [x.name for x in operation.inputs + operation.outputs]
        flat = declared[name].replace(
            "_selection *selection", "_batch *offsets bsvd_batch *indices"
        )
        assert re.findall(r"bsvd_batch \*(\w+)", flat) == arguments
        assert ("status" in declared[name]) == operation.takes_status_and_options


@pytest.mark.parametrize(
    ("kind", "packed", "fields"),
    [
        (
            "bsvd_context",
            _library.context(1, 2, 3, 4, workspace=5, workspace_bytes=6),
            "size=sizeof(bsvd_context) backend=1 device=2 threads=0 isa=4 stream=(void*)3 "
            "workspace=(void*)5 workspace_bytes=6",
        ),
        (
            "bsvd_options",
            Settings(tie_rtol=0.5, max_sweeps=7, pinv_rtol=0.25).options(),
            "size=sizeof(bsvd_options) flags=BSVD_TIE_RTOL_SET|BSVD_PINV_RTOL_SET max_sweeps=7 "
            "tie_rtol=0.5 pinv_rtol=0.25",
        ),
        (
            "bsvd_batch",
            _library.POINTER.pack(8)
            + _layout.describe((2, 3, 4, 5), [_layout.Operand(3, (2, 3, 4, 5, 6, 7), STRIDES, 2)])[
                0
            ],
            "data=(void*)8 dtype=3 batch_dims=4 rows=6 cols=7 row_stride=15 col_stride=-16 "
            "batch_size={2,3,4,5} batch_stride={11,12,13,14}",
        ),
    ],
    ids=["context", "options", "batch"],
)
def test_a_packed_struct_has_the_compilers_bytes(tmp_path, kind, packed, fields):
    initialiser = ", ".join(f".{field}" for field in fields.split())
    source = f"const {kind} value = {{{initialiser}}}; const size_t size = sizeof value;"
    library = ctypes.CDLL(shared_library(tmp_path, f"#include <bsvd.h>\n{source}"))
    size = ctypes.c_size_t.in_dll(library, "size").value
    assert packed == bytes((ctypes.c_char * size).in_dll(library, "value"))


def test_error_codes_become_fitting_exceptions():
    wrong_value = ["ARGUMENT", "SHAPE", "STRIDE", "POINTER", "OVERLAP", "UNSUPPORTED"]
    expected = dict.fromkeys(wrong_value, ValueError) | {"TYPE": TypeError, "MEMORY": MemoryError}
    for name, code in constants("BSVD_ERROR_").items():
        assert type(_library.error(code)) is expected.get(name, RuntimeError)


def test_numpy_calls_import_no_optional_package():
    child = run_python("import sys, bsvd; bsvd.svd([[1]]); print(*sys.modules)")
    assert "bsvd" in child.stdout.split(), child.stderr
    assert {"torch", "jax", "cupy", "dask", "ml_dtypes"}.isdisjoint(child.stdout.split())


def test_a_missing_library_is_named(tmp_path):
    missing = str(tmp_path / "libbsvd.so")
    errors = run_python("import bsvd", BSVD_LIBRARY=missing).stderr
    assert re.search(f"ImportError: .*{re.escape(missing)}.*BSVD_LIBRARY", errors)


def import_error(tmp_path, version, functions):
    """What `import bsvd` says of a library with these functions alone."""
    source = "".join(f"int {name}(void) {{ return 0; }}\n" for name in functions)
    if version:
        source += f'const char *bsvd_version(void) {{ return "{version}"; }}\n'
    path = shared_library(tmp_path, source)
    child = run_python("import bsvd", BSVD_LIBRARY=path)
    assert child.returncode == 1
    message = child.stderr.splitlines()[-1]
    assert re.match(f"ImportError: .*{re.escape(path)}.*BSVD_LIBRARY.*{bsvd.__version__}", message)
    return message


FUNCTIONS = {f"bsvd_{name}{suffix}" for name in IN_C for suffix in ("", "_workspace")}


def test_a_library_of_another_version(tmp_path):
    assert "has version 0.0.7" in import_error(tmp_path, "0.0.7", FUNCTIONS)


def test_a_library_that_is_not_bsvd(tmp_path):
    assert "no function bsvd_version" in import_error(tmp_path, None, ["other"])


@pytest.mark.parametrize("name", ["bsvd_pinv", "bsvd_polar_backward_workspace"])
def test_a_library_that_lacks_a_function(tmp_path, name):
    assert f"no function {name}." in import_error(tmp_path, bsvd.__version__, FUNCTIONS - {name})


IMPORTS = """
import sys, torch

for forgotten in ("nothing", "the package", "its modules too"):
    for name in list(sys.modules):
        if name == "bsvd" or (name.startswith("bsvd.") and forgotten == "its modules too"):
            del sys.modules[name]
    import bsvd

    for device in ("cpu", "meta"):  # the second goes through the operators
        a = torch.diag(torch.tensor([1.0, 2.0])).to(device).requires_grad_()
        bsvd.svdvals(a)[0].backward()
        assert a.grad.is_meta or a.grad.tolist() == [[0, 0], [0, 1]]
"""


def test_the_package_can_be_imported_afresh():
    child = run_python(IMPORTS)
    assert child.returncode == 0, child.stderr
