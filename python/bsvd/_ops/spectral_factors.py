"""The factors U, S and Vh between which `spectral` puts f(S). They are constants."""

from typing import Any, NoReturn

from .._derivatives.rules import RULES, Rules
from .._derivatives.toolkit import Run
from .._dispatch import adapter_of
from .._operations import Argument, Operation, Shape, Shapes
from .._results import Array
from .._settings import Settings, replaced
from .eigh import EIGH
from .svd import SVD
from .svd_backward import FACTORS, product_shape

NO_THIRD_DERIVATIVE = (
    "bsvd has no third derivative of spectral, and so no second of spectral_jacobian"
)

_LARGEST = {"float16": 65504.0, "bfloat16": 3.38e38}


def _shapes(_: Settings, u: Shape, s: Shape, vh: Shape) -> Shapes:
    return product_shape(u, s, vh)[:-2], (u,)


MATCH_FACTORS = Operation("match_factors", FACTORS, (Argument("matched_u"),), _shapes)


def merged_info(first: Array | None, second: Array | None) -> Array | None:
    """The status of two steps: the flags of both."""
    if first is None or second is None:
        return None
    return (first | second)[...]  # NumPy's | makes a scalar of 0-d arrays


def factors_of(xp: Any, run: Run, settings: Settings, a: Array) -> list[Array]:
    """U, S, Vh and `info`, in float32 if `a` has 16 bits. A symmetric matrix's are V, w and V'."""
    is_half = "float16" in str(a.dtype)
    first = replaced(settings, output_type="float32") if is_half else settings
    if settings.hermitian:
        w, v, info = run(EIGH, first, (a,))
        return [v, w, getattr(v, "mT", None), info]  # only a toolkit's arrays need V'
    u, s, vh, info = run(SVD, first, (a,))
    if a.shape[-2] == a.shape[-1]:
        half = "bfloat16" if "bfloat16" in str(a.dtype) else "float16"
        largest = _LARGEST[half] if is_half else float(xp.finfo(s.dtype).max)
        finite = xp.clip(s, -largest, largest)  # f may undo an overflow of S
        if is_half:  # its type tells how A's entries were rounded
            finite = adapter_of(s).cast(finite, half)
        u = run(MATCH_FACTORS, replaced(first, info=False), (u, finite, vh))[0]
    return [u, s, vh, info]


def _refuse(*_: object) -> NoReturn:
    """Only a second derivative finds the factors of an A that is no constant."""
    raise NotImplementedError(NO_THIRD_DERIVATIVE)


RULES[MATCH_FACTORS] = Rules(_refuse, _refuse)
