"""Hands the shared derivative rules to JAX.

JAX gets reverse mode by transposing forward mode. So the tangent of a call is a primitive of its
own, linear in the directions: it runs as the forward rule, and its transpose is the reverse rule,
which is the library's backward.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._derivatives import rules, toolkit
from .._derivatives.toolkit import Arrays, Function, Steps
from .._results import Array
from . import parameters, slopes
from .lowering import Call, drop_none, insert_none
from .primitive import CALL, COMPOSITE_CALL, bind, outputs_present, run, varying_alike

_TANGENT = Primitive("bsvd_tangent")
_NO_DERIVATIVE = Primitive("bsvd_no_derivative")


class _Toolkit(toolkit.Toolkit):
    xp = jnp

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype)

    def identity(self, size: int, like: Array) -> Array:
        return jnp.eye(size, dtype=like.dtype)

    def positions(self, count: int, like: Array) -> Array:
        return jnp.arange(count)

    def take(self, rows: Array, places: Array) -> Array:
        return jnp.take_along_axis(rows, places[..., None], -2, mode="clip")

    def add_up(self, rows: Array, places: Array, count: int) -> Array:
        add: Any = partial(jax.ops.segment_sum, num_segments=count)
        for _ in places.shape[:-1]:
            add = jax.vmap(add)
        return add(rows, places)

    def constant(self, array: Array) -> Array:
        return jax.lax.stop_gradient(array)

    def forbid_derivative(self, array: Array, message: str) -> Array:
        return _NO_DERIVATIVE.bind(array, message=message)

    def framework_vjp(self, function: Steps, point: Arrays, gradients: list[Array]) -> Arrays:
        return list(jax.vjp(function, *point)[1](gradients))

    def with_slopes(self, f: Function, a: Array, s: Array, then: Steps) -> list[Array]:
        values, order = f(s), slopes.order_of(a)
        # Inside shard_map, reverse mode would otherwise add up the devices' slopes.
        s, values = varying_alike([s, values])

        def of_a(a: Array) -> list[Array]:
            if order and slopes.order_of(a, values) > 1:
                first, second = slopes.taylor_terms(parameters.for_slopes(f, s, a), s, order)
            else:
                first, second = jax.lax.stop_gradient(slopes.taylor_terms(f, s, order))
            if order and first is None:
                a = self.forbid_derivative(a, "a derivative of spectral needs one of f")
            return then(a, s, values, first, second)

        # Without the checkpoint a backward pass would keep the curvatures, though it reads none.
        return (jax.checkpoint(of_a, prevent_cse=False) if order == slopes.UNKNOWN else of_a)(a)

    def jacobian_terms(self, f: Function, a: Array, s: Array) -> Arrays:
        s, values = varying_alike([s, f(s)])
        first, second = slopes.taylor_terms(f, s, slopes.order_of(a) + 1)
        return values, first, jax.lax.stop_gradient(second)

    def is_constant(self, array: Array) -> bool:
        return not slopes.order_of(array)


KIT = _Toolkit(run)


def _refuse(*_: object, message: str) -> NoReturn:
    raise NotImplementedError(message)


def _evaluate_composite(*operands: Array, call: Call) -> Arrays:
    evaluate: Any = call.operation.evaluate
    return drop_none(evaluate(KIT, call.settings, insert_none(operands, call.present)))


def _sharded_like(rule: Callable[..., Arrays], arrays: Arrays, types: Sequence[Any]) -> Arrays:
    """`rule(*arrays)`, sharded as `types` say.

    The rules reshape and join batch dimensions, which JAX refuses to do across explicit mesh axes
    without being told how. So for as long as a rule runs, that is left to XLA.
    """
    mesh = next((x.sharding.mesh for x in types if x.sharding.mesh.explicit_axes), None)
    if mesh is None:
        return rule(*arrays)
    shardings = [x.sharding.update(mesh=mesh) for x in types]
    with jax.sharding.use_abstract_mesh(mesh):
        automatic = jax.sharding.auto_axes(rule, axes=mesh.explicit_axes, out_sharding=shardings)
        results: Arrays = automatic(*arrays)
    return results


@dataclass(frozen=True)
class _Linearised:
    """The parameter of `_TANGENT`, which takes a call's operands, outputs and directions."""

    call: Call
    outputs: tuple[bool, ...]
    """Which of the operation's outputs are there."""
    active: tuple[bool, ...]
    """Which of its inputs have a direction."""

    def __str__(self) -> str:
        return str(self.call)

    @property
    def known_count(self) -> int:
        """How many operands come before the directions."""
        return sum(self.call.present) + sum(self.outputs)

    def split(self, operands: Arrays) -> tuple[toolkit.Call, Iterator[Array]]:
        """The call as the rules take it, and the remaining operands."""
        rest, call = iter(operands), self.call
        inputs, outputs = insert_none(rest, call.present), insert_none(rest, self.outputs)
        return toolkit.Call(call.operation, call.settings, inputs, outputs), rest


def _tangent_types(*operands: Any, of: _Linearised) -> list[Any]:
    return list(operands[sum(of.call.present) : of.known_count])


def _tangents(*operands: Array, of: _Linearised) -> Arrays:
    def rule(*operands: Array) -> Arrays:
        call, directions = of.split(operands)
        results = rules.tangents(KIT, call, insert_none(directions, of.active))
        return KIT.or_zeros(list(compress(results, of.outputs)), drop_none(call.outputs))

    return _sharded_like(rule, operands, _tangent_types(*map(jax.typeof, operands), of=of))


def _gradients(of: _Linearised, known: Arrays, cotangents: Arrays) -> list[Array]:
    """The gradient of each active input, from JAX's cotangents, which may be symbolic zeros."""
    nonzero = [not isinstance(x, ad.Zero) for x in cotangents]
    active = list(compress(insert_none(known, of.call.present), of.active))
    if not any(nonzero):
        return [None] * len(active)

    def rule(*operands: Array) -> Arrays:
        call, rest = of.split(operands)
        of_outputs = insert_none(insert_none(rest, nonzero), of.outputs)
        results = rules.gradients(KIT, call, of_outputs, of.active)
        return list(compress(results, of.active))

    operands = [*known, *compress(cotangents, nonzero)]
    return list(_sharded_like(rule, operands, [jax.typeof(x) for x in active]))


def _transpose_tangent(cotangents: Arrays, *operands: Array, of: _Linearised) -> Arrays:
    known, directions = operands[: of.known_count], operands[of.known_count :]
    results = zip(directions, _gradients(of, known, cotangents), strict=True)
    return [None] * len(known) + [g if ad.is_undefined_primal(x) else None for x, g in results]


def _differentiate_tangent(operands: Arrays, directions: Arrays, *, of: _Linearised) -> Any:
    active = [not isinstance(x, ad.Zero) for x in directions]

    def of_active(*moved: Array) -> Arrays:
        pairs = zip(operands, insert_none(moved, active), strict=True)
        return _tangents(*(fixed if x is None else x for fixed, x in pairs), of=of)

    return jax.jvp(of_active, list(compress(operands, active)), list(compress(directions, active)))


def _batch_tangent(operands: Arrays, dims: Sequence[int | None], *, of: _Linearised) -> Any:
    results = jax.vmap(partial(_tangents, of=of), in_axes=tuple(dims))(*operands)
    return results, [0] * len(results)


def _linearised(call: Call, operands: Arrays, active: Sequence[bool]) -> _Linearised:
    outputs = outputs_present(call, operands)[:-1]
    return _Linearised(call, tuple(outputs), tuple(map(bool, insert_none(active, call.present))))


def _differentiate(operands: Arrays, directions: Arrays, *, call: Call) -> Any:
    whole = call
    if not call.settings.vectors and operands[0].dtype.itemsize != 2:
        # Both rules need the vectors. Asking for them now saves a second SVD, and changes no bit.
        whole = replace(call, settings=call.settings._replace(vectors=True, full=False))

    results = bind(whole, operands)
    active = [not isinstance(x, ad.Zero) for x in directions]
    of = replace(_linearised(whole, operands, active), call=call)
    outputs, info = results[: sum(of.outputs)], results[sum(of.outputs) :]
    tangents = _TANGENT.bind(*operands, *outputs, *compress(directions, active), of=of)
    pair = results, [*tangents, *(ad.Zero(jax.typeof(x).to_tangent_aval()) for x in info)]
    if whole is call:
        return pair
    return tuple(list(compress(x, outputs_present(call, operands))) for x in pair)


def _transpose(cotangents: Arrays, *operands: Array, call: Call) -> Arrays:
    """A product is linear in either factor, and a backward in the gradients that it takes."""
    active = [ad.is_undefined_primal(x) for x in operands]
    names = [x.name for x in compress(compress(call.operation.inputs, call.present), active)]
    if call.operation.name == "matmul":
        is_linear = len(names) == 1
    else:
        is_linear = all(name.startswith("grad_") for name in names)
    if not is_linear:
        raise NotImplementedError(f"{call} is not linear in {' and '.join(names)}")
    # The gradient of a linear function is the same everywhere.
    point = [ad.zeros_like_aval(x.aval) if ad.is_undefined_primal(x) else x for x in operands]
    of = _linearised(call, point, active)
    count = sum(of.outputs)
    outputs = [ad.instantiate_zeros(x) for x in cotangents[:count]]
    return insert_none(_gradients(of, [*point, *outputs], cotangents[:count]), active)


mlir.register_lowering(COMPOSITE_CALL, mlir.lower_fun(_evaluate_composite))
for _primitive in (CALL, COMPOSITE_CALL):
    ad.primitive_jvps[_primitive] = _differentiate
    ad.primitive_transposes[_primitive] = _transpose

_TANGENT.multiple_results = True
_TANGENT.def_impl(_tangents)
_TANGENT.def_abstract_eval(_tangent_types)
mlir.register_lowering(_TANGENT, mlir.lower_fun(_tangents))
ad.primitive_jvps[_TANGENT] = _differentiate_tangent
ad.primitive_transposes[_TANGENT] = _transpose_tangent
batching.primitive_batchers[_TANGENT] = _batch_tangent

_NO_DERIVATIVE.def_impl(lambda x, message: x)
_NO_DERIVATIVE.def_abstract_eval(lambda x, message: x)
mlir.register_lowering(_NO_DERIVATIVE, lambda _, x, message: [x])
ad.primitive_jvps[_NO_DERIVATIVE] = _refuse
batching.defvectorized(_NO_DERIVATIVE)
