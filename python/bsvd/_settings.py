"""What a call is told besides its arrays, and the checks of the keywords that say it."""

import math
import operator
from typing import Any, NamedTuple

from . import _library
from ._types import is_bool


class Settings(NamedTuple):
    """An operation ignores the fields that it has no use for, so a backward can share these."""

    info: bool = False
    tie_rtol: float | None = None
    max_sweeps: int = 0
    vectors: bool = True
    full: bool = False
    signed: bool = False
    noise_rule: bool = True
    pinv_rtol: float | None = None
    fit_scale: bool = False
    output_type: str | None = None
    """Where float32 mixes with a 16-bit type: "float32", "float16" or "bfloat16".

    None means the type of the first input that has 16 bits, or else that of all the inputs.
    """
    skipped: int = 0
    """Bit i is set if output i is not wanted."""
    warns: bool = False
    """Whether a backward gives the DroppedTermWarning, since nobody will see its status."""
    hermitian: bool = False
    project: bool = False
    center: bool = True

    def flags(self) -> int:
        """The flags of a bsvd_options."""
        return (
            (_library.SIGNED if self.signed else 0)
            | (0 if self.tie_rtol is None else _library.TIE_RTOL_SET)
            | (0 if self.noise_rule else _library.NO_NOISE_RULE)
            | (0 if self.pinv_rtol is None else _library.PINV_RTOL_SET)
            | (_library.FIT_SCALE if self.fit_scale else 0)
            | (_library.PROJECT if self.project else 0)
            | (0 if self.center else _library.NO_CENTER)
        )

    def options(self) -> bytes:
        """These settings as a bsvd_options."""
        return _library.OPTIONS.pack(
            _library.OPTIONS.size,
            self.flags(),
            self.max_sweeps,
            self.tie_rtol or 0.0,
            self.pinv_rtol or 0.0,
        )


_FIELDS = Settings._fields


def replaced(settings: Settings, **changes: Any) -> Settings:
    """As `_replace`, which torch.compile cannot follow up to PyTorch 2.8."""
    fields: list[Any] = [changes.get(name, settings[index]) for index, name in enumerate(_FIELDS)]
    return Settings(*fields)


def refuse_bool(name: str, value: object) -> None:
    """Raises TypeError for a bool, which is more likely a misplaced switch than a number."""
    if is_bool(value):
        raise TypeError(f"{name} must be None or a number, but is the bool {value}")


def checked_rtol(name: str, rtol: Any) -> float | None:
    """The tolerance `name` as None or a float."""
    if rtol is None:
        return None
    refuse_bool(name, rtol)
    try:
        fits = 0 <= rtol < math.inf
    except (TypeError, ValueError, RuntimeError):  # the last two from an array of several
        shape = tuple(getattr(rtol, "shape", ()))
        found = f"has shape {shape}" if shape else f"is {rtol!r}"
        raise TypeError(f"{name} must be None or a number, but {found}") from None
    if not fits:
        raise ValueError(f"{name} must be None, or finite and 0 or more, but is {rtol}")
    return float(rtol)


def _checked_max_sweeps(max_sweeps: int) -> int:
    refuse_bool("max_sweeps", max_sweeps)
    try:
        limit = operator.index(max_sweeps)
    except TypeError:
        raise TypeError(f"max_sweeps must be None or an integer, but is {max_sweeps!r}") from None
    if not 1 <= limit <= _library.MAX_SWEEPS:
        raise ValueError(
            f"max_sweeps must be None, or from 1 to {_library.MAX_SWEEPS}, but is {limit}"
        )
    return limit


# Made once, since making one takes a tenth of a small call's time.
THIN, FULL = Settings(), Settings(full=True)


def checked_settings(
    info: bool,
    tie_rtol: float | None,
    max_sweeps: int | None,
    vectors: bool = True,
    full: bool = False,
    signed: bool = False,
) -> Settings:
    """The settings for the keywords that most functions share."""
    if vectors and tie_rtol is None and max_sweeps is None and not info and not signed:
        return FULL if full else THIN
    return Settings(
        bool(info),
        checked_rtol("tie_rtol", tie_rtol),
        0 if max_sweeps is None else _checked_max_sweeps(max_sweeps),
        bool(vectors),
        bool(full),
        bool(signed),
    )
