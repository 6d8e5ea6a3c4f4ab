"""PyTorch tensors on the CPU or a CUDA GPU, and their reverse-mode derivatives."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from . import _library
from ._adapter import Adapter, wrong_type
from ._operations import MATMUL, SVD, SVD_BACKWARD, Operation, Settings, Shape
from ._plan import Layout
from ._results import Array

_DTYPES = {torch.float32: _library.FLOAT32, torch.float64: _library.FLOAT64}

# The private call, which PyTorch's own generated code uses, builds no Stream object.
_current_stream: Callable[[int], int] = getattr(
    torch._C,
    "_cuda_getCurrentRawStream",
    lambda device: torch.cuda.current_stream(device).cuda_stream,
)
# Recent releases of PyTorch have no torch.jit.trace.
_is_tracing: Callable[[], bool] = getattr(torch._C, "_is_tracing", lambda: False)


class _Torch(Adapter):
    def convert(self, name: str, value: Any) -> Tensor:
        tensor: Tensor = value
        if not (tensor.is_cuda or tensor.is_cpu):
            raise ValueError(f"{name} is on {tensor.device}, but must be on the CPU or a CUDA GPU")
        if tensor.layout != torch.strided:
            raise TypeError(f"{name} has layout {tensor.layout}, but must be a dense tensor")
        if tensor.dtype in _DTYPES:
            return tensor
        if tensor.is_floating_point() or tensor.is_complex() or tensor.is_quantized:
            raise wrong_type(name, tensor.dtype)
        return tensor.double()

    def readable(self, array: Tensor) -> Tensor:
        # PyTorch can negate lazily, and autograd has tensors of zeros with no memory.
        address = array.data_ptr()
        if array.is_neg() or not address or address % array.element_size():
            return array.clone()
        return array

    def dense(self, array: Tensor, shape: Shape) -> Tensor:
        return array.expand(shape).contiguous()

    def layout(self, array: Tensor) -> Layout:
        return _DTYPES[array.dtype], array.shape, array.stride(), 1

    def address(self, array: Tensor) -> int:
        return array.data_ptr()

    def place(self, array: Tensor) -> tuple[int, int, int]:
        if array.is_cuda:
            device = array.get_device()
            return _library.CUDA, device, _current_stream(device)
        return _library.CPU, 0, 0

    def empty(self, like: Tensor, shape: Shape, dtype: str | None = None) -> Tensor:
        # This allocates for the current stream, the call's own, so the memory of a copy or a
        # workspace may go back to PyTorch while the kernel is still queued.
        if dtype is None:
            return like.new_empty(shape)
        return like.new_empty(shape, dtype=getattr(torch, dtype))

    def run(self, operation: Operation, settings: Settings, inputs: Sequence[Array]) -> list[Array]:
        # Neither of these would see what the library writes.
        if torch._C._are_functorch_transforms_active() or _is_tracing():
            raise NotImplementedError("bsvd does not support torch.func or torch.jit.trace")
        requires_grad = False
        for tensor in inputs:
            if tensor is not None:
                if unpack_dual(tensor).tangent is not None:
                    raise NotImplementedError("bsvd has no forward-mode derivatives")
                requires_grad |= tensor.requires_grad
        if requires_grad and torch.is_grad_enabled():
            return list(_RECORDED[operation](settings, *inputs))
        return super().run(operation, settings, inputs)


ADAPTER = _Torch()


class _Svd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Settings, a: Tensor) -> tuple[Array, ...]:
        # The backward needs the vectors. Asking for them changes no bit of the values.
        if not settings.vectors:
            settings = settings._replace(vectors=True, full=False)
        u, s, vh, info = ADAPTER.run(SVD, settings, (a,))
        ctx.save_for_backward(u, s, vh)
        ctx.set_materialize_grads(False)
        ctx.settings = Settings(tie_rtol=settings.tie_rtol)
        return u, s, vh, info

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[None, Tensor]:
        inputs = (*ctx.saved_tensors, *cotangents[:3])
        return None, ADAPTER.run(SVD_BACKWARD, ctx.settings, inputs)[0]


class _SvdBackward(torch.autograd.Function):
    """Ties the gradient to the factors, so that differentiating it raises.

    `once_differentiable` would not: with constant cotangents it gives a zero second derivative.
    """

    @staticmethod
    def forward(ctx: Any, settings: Settings, *inputs: Tensor | None) -> tuple[Array, ...]:
        return tuple(ADAPTER.run(SVD_BACKWARD, settings, inputs))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> NoReturn:
        raise NotImplementedError(
            "bsvd has no second derivative of svd or svdvals, and no derivative of svd_backward"
        )


def _summed_product(left: Tensor, right: Tensor, shape: Shape) -> Tensor:
    """`left @ right`, summed over the batch dimensions along which `shape` was broadcast.

    Those join the inner dimension, since `torch.sum` adds in another order on each device.
    """
    ndim = max(left.ndim, right.ndim)
    left, right = left[(None,) * (ndim - left.ndim)], right[(None,) * (ndim - right.ndim)]
    padded = (1,) * (ndim - len(shape)) + shape
    summed = [axis for axis in range(ndim - 2) if padded[axis] == 1 and left.shape[axis] != 1]
    kept = [axis for axis in range(ndim - 2) if axis not in summed]
    left = left.permute(*kept, -2, *summed, -1).flatten(len(kept) + 1)
    right = right.permute(*kept, *summed, -2, -1).flatten(len(kept), -2)
    product: Tensor = ADAPTER.run(MATMUL, Settings(), (left, right))[0]
    return product.reshape(shape)


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, settings: Settings, a: Tensor, b: Tensor) -> tuple[Array, ...]:
        _, for_a, for_b = ctx.needs_input_grad
        ctx.save_for_backward(a if for_b else None, b if for_a else None)
        ctx.shapes = tuple(a.shape), tuple(b.shape)
        return tuple(ADAPTER.run(MATMUL, settings, (a, b)))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), (a_shape, b_shape), grad_c = ctx.saved_tensors, ctx.shapes, cotangents[0]
        grad_a = None if b is None else _summed_product(grad_c, b.mT, a_shape)
        grad_b = None if a is None else _summed_product(a.mT, grad_c, b_shape)
        return None, grad_a, grad_b


_RECORDED: dict[Operation, Callable[..., tuple[Array, ...]]] = {
    SVD: _Svd.apply,
    SVD_BACKWARD: _SvdBackward.apply,
    MATMUL: _Matmul.apply,
}
