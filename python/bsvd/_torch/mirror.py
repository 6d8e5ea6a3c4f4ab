"""The symmetric matrix with a given lower triangle, whose derivatives are symmetric too."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._adapter import symmetric_part
from . import private, state


class _Mirrored(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor) -> Tensor:
        lower = torch.ones(a.shape[-2:], dtype=torch.bool, device=a.device).tril()
        return torch.where(lower, a, a.mT)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        """The derivatives need nothing."""

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return symmetric_part(grads[0])

    @staticmethod
    def jvp(ctx: Any, *directions: Tensor) -> Any:
        with private.set_forward_mode(True):  # for an enclosing forward transform
            return symmetric_part(directions[0])


_apply: Callable[[Tensor], Tensor] = _Mirrored.apply


@state.opaque
def mirrored_in_graph(a: Tensor) -> Any:
    """As an operator, it keeps its derivatives in an exported program."""
    return _apply(a) if private.in_func_transform() else torch.ops.bsvd.mirrored(a)


def mirrored(a: Tensor) -> Any:
    """As `Adapter.mirrored`."""
    if torch.compiler.is_dynamo_compiling():
        from . import dynamo  # noqa: F401
    return mirrored_in_graph(a)


_LIBRARY = torch.library.Library("bsvd", "FRAGMENT")
if not hasattr(torch.ops.bsvd, "mirrored"):  # else the package was imported before
    _LIBRARY.define("mirrored(Tensor a) -> Tensor", tags=[torch.Tag.pt2_compliant_tag])
    _LIBRARY.impl("mirrored", _apply, "CompositeImplicitAutograd")
