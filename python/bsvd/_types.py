"""Element types by name, which is the one thing about them that all frameworks share."""

from ._results import Array

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
# As an index or an offset, this is invalid. It stands for one that a narrower type cannot hold.
OUT_OF_RANGE = -2
RAGGED_ADVICE = "For sets of different lengths, give flat indices and offsets, or pad with -1"


def wrong_type(name: str, dtype: object) -> TypeError:
    """The error for an argument whose element type is not supported."""
    return TypeError(
        f"{name} has element type {dtype}, but must be float16, bfloat16, float32 or float64 "
        "(or integer or bool)"
    )


def not_integers(name: str, dtype: object) -> TypeError:
    """The error for offsets or indices of another element type."""
    advice = f". {RAGGED_ADVICE}" if str(dtype) == "object" else ""  # as from a radius search
    return TypeError(f"{name} has element type {dtype}, but must hold integers{advice}")


def type_name(array: Array) -> str:
    """The name of the array's element type, such as "float32"."""
    return str(array.dtype).removeprefix("torch.")


def common_type(*arrays: Array) -> str:
    """The narrowest type that holds the values of all these arrays."""
    names = [type_name(x) for x in arrays]
    if "float64" in names:
        return "float64"
    return names[0] if all(name == names[0] for name in names) else "float32"


def working_type(dtype: str) -> str:
    """The type in which the library computes with arrays of this one."""
    return "float64" if dtype == "float64" else "float32"


def is_bool(value: object) -> bool:
    """Whether the value is a bool or an array of them."""
    # torch.compile cannot look for an attribute of a number that varies.
    if isinstance(value, (int, float)):
        return isinstance(value, bool)
    return "bool" in str(getattr(value, "dtype", ""))
