"""The matrix product."""

from .._adapter import Adapter
from .._arguments import convert_all
from .._derivatives.rules import RULES, Rules, Wanted
from .._derivatives.sums import summed_product
from .._derivatives.toolkit import Arrays, Call, Toolkit, total
from .._operations import A, Argument, Operation, Shape, Shapes, broadcast
from .._results import Array
from .._settings import Settings


def _batch_shape(a: Shape, b: Shape) -> Shape:
    """The batch shape of a product, of which either operand may be a vector."""
    if not a or not b:
        raise ValueError(f"a and b must be vectors or matrices, but have shapes {a} and {b}")
    if a[-1] != (b[-2] if len(b) > 1 else b[0]):
        raise ValueError(f"the inner lengths of a and b differ: their shapes are {a} and {b}")
    batch = broadcast(a[:-2], b[:-2])
    if batch is None:
        raise ValueError(
            f"the batch dimensions of a and b do not broadcast: their shapes are {a} and {b}"
        )
    return batch


def _shapes(_: Settings, a: Shape, b: Shape) -> Shapes:
    batch = _batch_shape(a, b)
    return batch, ((*batch, a[-2], b[-1]),)


MATMUL = Operation(
    "matmul",
    (A, Argument("b")),
    (Argument("c"),),
    _shapes,
    broadcasts=True,
    takes_status_and_options=False,
)


def _product(adapter: Adapter, a: Array, b: Array) -> Array:
    if a.ndim > 1 and b.ndim > 1:
        return adapter.run(MATMUL, Settings(), (a, b))[0]

    _batch_shape(tuple(a.shape), tuple(b.shape))  # so that an error names the caller's shapes
    if b.ndim > 1:
        return matmul(a[None, :], b)[..., 0, :]
    if a.ndim > 1:
        return matmul(a, b[:, None])[..., 0]
    return matmul(a[None, :], b[:, None])[0, 0]


def matmul(a: Array, b: Array, *, out: Array | None = None, precision: object = None) -> Array:
    """The matrix product, broadcast as by `numpy.matmul`, and never in TF32.

    Each entry is summed by fused multiply-adds in an order that depends on the inner length alone.
    A 16-bit type is summed in float32, and rounded once.

    Args:
        a: Matrices of shape (..., m, k), or a vector of length k.
        b: Matrices of shape (..., k, n), or a vector of length k.
        out: As in `svd`: one array.
        precision: Taken for JAX's sake. The product always has the full precision.

    Returns:
        The products, of shape (..., m, n), less m if `a` is a vector and less n if `b` is one.

    Example:
        >>> import bsvd
        >>> bsvd.matmul([[1, 2], [3, 4]], [1, 1])
        array([3., 7.])
    """
    adapter, (a, b) = convert_all({"a": a, "b": b}, {})
    c = _product(adapter, a, b)
    return c if out is None else adapter.copy_to_out((c,), out)[0]


def _tangents(kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    (a, b), (da, db) = call.inputs, directions
    from_a = None if da is None else kit.product(da, kit.upcast(b))
    from_b = None if db is None else kit.product(kit.upcast(a), db)
    return [total(from_a, from_b)]


def _gradients(kit: Toolkit, call: Call, grads: Arrays, wanted: Wanted) -> Arrays:
    (a, b), (grad_c,) = call.inputs, grads
    return [
        summed_product(kit, grad_c, b.mT, tuple(a.shape)) if wanted[0] else None,
        summed_product(kit, a.mT, grad_c, tuple(b.shape)) if wanted[1] else None,
    ]


RULES[MATMUL] = Rules(_tangents, _gradients, needs=lambda _, wanted: [wanted[1], wanted[0], False])
