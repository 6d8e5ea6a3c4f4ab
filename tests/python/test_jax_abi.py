"""The handler's own declarations of XLA's interface agree with jaxlib's, or it refuses to run."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import jax
import pytest

from bsvd._library import PATH as LIBRARY
from support import ROOT

HEADER = ROOT / "src/xla/abi.h"
LAST_MINOR = int(re.search(r"XLA_LAST_MINOR = (\d+)", HEADER.read_text())[1])
COMPILER = os.environ.get("CC", "cc")

# Each of our structs, with XLA's, and each of our fields with XLA's.
HEAD = "head.size=struct_size head.extension=extension_start"
STRUCTS = [
    ("xla_version", "Api_Version", f"{HEAD} major=major_version minor=minor_version"),
    ("xla_metadata", "Metadata", "size=struct_size version=api_version traits=traits"),
    (
        "xla_extension",
        "Metadata_Extension",
        "size=extension_base.struct_size kind=extension_base.type next=extension_base.next "
        "metadata=metadata",
    ),
    ("xla_error_request", "Error_Create_Args", f"{HEAD} message=message code=errc"),
    ("xla_stream_request", "Stream_Get_Args", f"{HEAD} invocation=ctx stream=stream"),
    (
        "xla_device_request",
        "DeviceOrdinal_Get_Args",
        f"{HEAD} invocation=ctx device=device_ordinal",
    ),
    (
        "xla_services",
        "Api",
        f"{HEAD} version=api_version make_error=XLA_FFI_Error_Create "
        "get_stream=XLA_FFI_Stream_Get get_device=XLA_FFI_DeviceOrdinal_Get",
    ),
    ("xla_buffer", "Buffer", f"{HEAD} type=dtype data=data rank=rank sizes=dims"),
    ("xla_buffers", "Args", f"{HEAD} count=size kinds=types items=args"),
    ("xla_buffers", "Rets", f"{HEAD} count=size kinds=types items=rets"),
    ("xla_string", "ByteSpan", "text=ptr length=len"),
    ("xla_scalar", "Scalar", "type=dtype value=value"),
    (
        "xla_attributes",
        "Attrs",
        f"{HEAD} count=size kinds=types kinds[0]=types[0] names=names items=attrs",
    ),
    (
        "xla_frame",
        "CallFrame",
        f"{HEAD} services=api invocation=ctx stage=stage operands=args results=rets "
        "attributes=attrs",
    ),
]
CONSTANTS = {
    "MAJOR": "API_MAJOR",
    **{name: f"DataType_{name}" for name in ("S32", "S64", "U8", "F16", "BF16", "F32", "F64")},
    **{
        name: f"Error_Code_{name}"
        for name in ("INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION")
    },
    "SCALAR_ATTRIBUTE": "AttrType_SCALAR",
    "STRING_ATTRIBUTE": "AttrType_STRING",
    "METADATA_EXTENSION": "Extension_Metadata",
    "CAN_BE_CAPTURED": "HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE",
}


def conditions():
    yield "XLA_FIRST_MINOR <= XLA_FFI_API_MINOR"
    for ours, theirs in CONSTANTS.items():
        yield f"(int)XLA_{ours} == (int)XLA_FFI_{theirs}"
    for ours, name, fields in STRUCTS:
        theirs = f"XLA_FFI_{name}"
        yield f"sizeof({ours}) <= sizeof({theirs})"
        if name.endswith("_Args"):
            yield f"sizeof({ours}) >= {theirs}_STRUCT_SIZE"
        for field, other in (pair.split("=") for pair in fields.split()):
            yield f"sizeof((({ours} *)0)->{field}) == sizeof((({theirs} *)0)->{other})"
            if "[" not in field:
                yield f"offsetof({ours}, {field}) == offsetof({theirs}, {other})"


def compile_check(checked):
    source = '#include "xla/ffi/api/c_api.h"\n' + HEADER.read_text()
    source += "".join(f'_Static_assert({condition}, "{condition}");\n' for condition in checked)
    command = [COMPILER, "-std=c11", "-fsyntax-only", "-I", jax.ffi.include_dir(), "-xc", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def test_layouts_and_constants():
    result = compile_check(conditions())
    assert result.returncode == 0, result.stderr


def test_a_difference_would_show():
    wrong = "offsetof(xla_frame, results) == offsetof(XLA_FFI_CallFrame, args)"
    result = compile_check([wrong])
    assert result.returncode != 0
    assert wrong in result.stderr


def test_nothing_is_left_out():
    text = HEADER.read_text()
    assert set(re.findall(r"^} (\w+);", text, re.M)) - {"xla_head"} == {x for x, *_ in STRUCTS}
    assert set(re.findall(r"XLA_(\w+) =", text)) - {"FIRST_MINOR", "LAST_MINOR"} == set(CONSTANTS)


def with_another_xla(folder, *changes):
    """The lines that fake_xla.c prints, after these substitutions in jaxlib's header."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_text()
    for pattern, replacement in changes:
        header, count = re.subn(pattern, replacement, header, count=1, flags=re.S)
        assert count == 1, pattern
    (folder / "c_api.h").write_text(header)
    source, program = Path(__file__).with_name("fake_xla.c"), folder / "xla"
    subprocess.run([COMPILER, "-I", folder, source, "-ldl", "-o", program], check=True)
    return subprocess.check_output([program, LIBRARY], text=True).splitlines()


def version(part, number):
    return rf"(#define XLA_FFI_API_{part}) \d+", rf"\1 {number}"


def new_field(struct, after):
    return rf"(struct XLA_FFI_{struct} {{.*?\b{after}\)?;)", r"\1 void *added;"


@pytest.mark.parametrize("minor", [1, LAST_MINOR, LAST_MINOR + 1])
def test_the_handler_claims_no_version_that_it_has_not_seen(tmp_path, minor):
    printed = with_another_xla(tmp_path, version("MINOR", minor))
    assert printed == [f"0.{min(minor, LAST_MINOR)}", "5"]


@pytest.mark.parametrize(
    ("struct", "last"),
    [("Api", "XLA_FFI_DeviceOrdinal_Get"), ("CallFrame", "attrs"), ("Metadata", "traits")],
)
def test_xla_may_append_where_it_has_before(tmp_path, struct, last):
    larger = rf"STRUCT_TRAITS\(XLA_FFI_{struct},[^)]*", f"STRUCT_TRAITS(XLA_FFI_{struct}, added"
    assert with_another_xla(tmp_path, new_field(struct, last), larger)[1:] == ["5"]


@pytest.mark.parametrize(
    "change",
    [
        version("MAJOR", 1),
        *(new_field(x, "extension_start") for x in ("Api", "Api_Version", "Args", "Rets", "Attrs")),
        *(new_field("CallFrame", x) for x in ("extension_start", "ctx", "args", "rets")),
        new_field("Metadata", "struct_size"),
        new_field("Metadata_Extension", "extension_base"),
    ],
    ids=lambda change: "-".join(re.findall(r"[A-Za-z_]{3,}", change[0])),
)
def test_an_xla_with_other_layouts_gets_no_version(tmp_path, change):
    assert with_another_xla(tmp_path, change) == ["0.0"]


def test_xla_refuses_a_handler_that_gives_no_version():
    silent = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda frame: None)
    jax.devices("cpu")
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"silent .*\(0\.0\) is incompatible"):
        jax.ffi.register_ffi_target("silent", jax.ffi.pycapsule(silent), platform="cpu")


def test_buffers_of_another_layout_are_an_error(tmp_path):
    _, message = with_another_xla(tmp_path, new_field("Buffer", "dtype"))
    assert "expected an older JAX, or a newer bsvd" in message
