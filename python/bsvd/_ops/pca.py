"""The principal components of weighted sets of points, with derivatives to the second order.

The derivatives work on the covariance C in the frame of the axes, where it is diagonal and a thin
set loses no digits. That frame is held constant, since at ties it has no derivative. The tangent is
that of the eigenpairs' Taylor series in C, to the second order, so its own derivative is exact too.
"""

from typing import Any, NamedTuple

from .._derivatives.clouds import Clouds, hessian_by_tangent, with_value, with_whole_batch
from .._derivatives.rules import RULES, Formulas, Rules
from .._derivatives.ties import column_thresholds
from .._derivatives.toolkit import Arrays, Call, Toolkit, sym
from .._operations import SELECTION, WEIGHTS, A, Argument, Operation, Shape, Shapes
from .._results import Array, WithInfo, result_type
from .._sets import batch_of_sets, run_on_sets, with_center
from .._settings import Settings, checked_settings
from .eigh_backward import EIGH_BACKWARD


@result_type
class PCAResult(NamedTuple):
    """A set's weighted covariance about `mean` is axes.T @ diag(variances) @ axes."""

    mean: Array
    variances: Array
    axes: Array


def _shapes(_: Settings, points: Shape, *others: Shape | None) -> Shapes:
    if len(points) < 2 or points[-1] == 0:
        raise ValueError(
            f"points must have shape (..., n, d), with d at least 1, but has shape {points}"
        )
    batch, d = batch_of_sets({"points": points}, *others), points[-1]
    return batch, ((*batch, d), (*batch, d), (*batch, d, d))


_COMPONENTS = (
    Argument("mean", 1, per="set"),
    Argument("variances", 1, per="set"),
    Argument("axes", per="set"),
)
PCA = Operation(
    "pca", (Argument("points"), WEIGHTS, *SELECTION), _COMPONENTS, _shapes, broadcasts=True
)


def pca(
    points: Array,
    weights: Array | None = None,
    *,
    center: bool = True,
    offsets: Array | None = None,
    indices: Array | None = None,
    return_info: bool = False,
    tie_rtol: float | None = None,
    max_sweeps: int | None = None,
) -> Any:
    """The weighted mean, variances and principal axes of each set of points.

    No covariance is formed, so a thin set, or one far from the origin, loses no digits. The status
    is NOT_UNIQUE if two variances are equal. The derivatives of the other axes are then still
    exact. It is INVALID for a set with no points, a negative weight or no positive one, an index
    out of range, or offsets that fall.

    Args:
        points: Rows, of shape (..., n, d). With `offsets` or `indices`, one table of shape (N, d),
            or a batch of tables, whose dimensions then come first in those too. A jagged tensor
            brings its own offsets.
        weights: One for each picked row: of the shape of `indices`, or without those (..., n). Each
            multiplies the square of its row. Zeros and types are as in `procrustes`.
        center: Whether to take the mean off. Otherwise the rows are directions, and `mean` is 0.
        offsets: B + 1 integers that cut the table, or a flat `indices`, into B sets, as in CSR.
        indices: Integers of shape (..., k): the rows of each set, where -1 picks none. A CSR array
            or a jagged tensor brings its own offsets. The values of a CSR array are not read.
        return_info: Whether to return `(result, info)`, with the `Status` of each set.
        tie_rtol: As in `nearest_rotation`, for the roots of the variances.
        max_sweeps: As in `svd`.

    Returns:
        The named tuple (mean, variances, axes), of shapes (..., d), (..., d) and (..., d, d). The
        variances descend, and are over the sum of the weights. The axes are rows, and in each the
        entry of largest magnitude is positive.

    Example:
        >>> import bsvd
        >>> points = [[0, 0], [4, 0], [1, 1], [1, 3]]
        >>> mean, variances, axes = bsvd.pca(points, offsets=[0, 2, 4])
        >>> mean
        array([[2., 0.],
               [1., 2.]])
        >>> variances.round(12)
        array([[4., 0.],
               [1., 0.]])
        >>> axes[:, -1].round(12)
        array([[0., 1.],
               [1., 0.]])
    """
    settings = with_center(checked_settings(return_info, tie_rtol, max_sweeps), center)
    results = run_on_sets(PCA, settings, {"points": points}, weights, offsets, indices)
    result = PCAResult(results[0], results[1], results[2])
    return WithInfo(result, results[3]) if return_info else result


# The variable of a Taylor series: zero, with the derivative of its input, and no second one.
_STEP = Operation(
    "taylor_step",
    (A,),
    (Argument("step"),),
    lambda _, a: (a[:-2], (a,)),
    evaluate=lambda kit, _, inputs: [kit.xp.zeros_like(inputs[0]), None],
)


def _step_rule(kit: Toolkit, call: Call, given: Arrays, *_: object) -> Arrays:
    message = "bsvd has no third derivative of pca, or of null_vector with weights or a selection"
    return [given[0] + 0 * kit.forbid_derivative(call.inputs[0], message)]


RULES[_STEP] = Rules(_step_rule, _step_rule)


def _diagonal(kit: Toolkit, matrices: Array) -> Array:
    return kit.xp.diagonal(matrices, 0, -2, -1)


def _variances_in_unit(kit: Toolkit, variances: Array, unit: Array, covariance: Array) -> Array:
    """The library's, so that the ties are its own, but where they have left the type's range."""
    xp, tiny = kit.xp, float(kit.xp.finfo(variances.dtype).tiny)
    own, given = _diagonal(kit, covariance), xp.where(variances < tiny, tiny, variances)
    given = given / unit / unit
    return xp.where((variances < tiny) | xp.isinf(variances), xp.minimum(own, given), given)


def _without_leaks(clouds: Clouds, rows: Array) -> Array:
    """The rows, less what the rounding of the axes has put of long coordinates into short ones.

    In heavy points that would outweigh the light ones. A pass leaves eps of it, and values are
    apart up to weights of about 1 / eps^2, so that takes two.
    """
    kit, sets = clouds.kit, clouds.sets
    fixed, fractions = kit.constant(rows), kit.constant(clouds.fractions)
    for _ in range(2):
        moments = sets.moment(fixed, fractions * fixed)
        squares = _diagonal(kit, moments)[..., None]
        is_leak = (4 * squares.mT < squares) & (abs(moments) < kit.eps(rows) ** 0.5 * squares)
        fixed = fixed - sets.times(fixed, kit.quotient(moments, squares, is_leak))
        fixed = clouds.centred(fixed, fractions)[1]
    return with_value(kit, rows, fixed)


def _warn_of_ties(kit: Toolkit, is_tied: Array, like: Array, last_axis: bool) -> None:
    """Runs a backward that drops a term just where two axes tie, or with `last_axis` that one."""
    xp, d = kit.xp, like.shape[-1]
    order, zeros = kit.positions(d, like), xp.zeros_like(like)
    counts = (order[:, None] > order) & (order[:, None] >= (d - 1 if last_axis else 0))
    grad_v = xp.where(is_tied & counts, 1, zeros)
    probe = zeros[..., 0], zeros + kit.identity_beside(like[..., 0]), None, grad_v
    kit.run(EIGH_BACKWARD, Settings(warns=True), probe)


def principal_tangents(
    kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays, last_axis: bool = False
) -> Arrays:
    """The tangents of `pca`. With `last_axis`, ties are judged as for `null_vector`."""
    xp = kit.xp
    inputs, directions = with_whole_batch(kit, PCA, inputs, directions)
    whole = settings._replace(info=True, skipped=0, output_type=None)
    _, variances, axes, info = kit.run(PCA, whole, [*map(kit.constant, inputs[:2]), *inputs[2:]])
    clouds = Clouds(kit, settings, inputs, directions, info)
    sets, fractions, ((_, d_mean, unit, x, dx),) = clouds.sets, clouds.fractions, clouds.clouds
    x, dx = sets.times(x, axes.mT), sets.times(dx, axes.mT)
    x = _without_leaks(clouds, x)
    covariance, unit = sym(sets.moment(x, fractions * x)), unit[..., 0]

    values = _variances_in_unit(kit, variances, unit, kit.constant(covariance))
    roots, d = xp.sqrt(values), values.shape[-1]
    if settings.tie_rtol is None:
        tau = column_thresholds(kit, roots, axes.mT)[..., None]
    else:
        tau = settings.tie_rtol * roots[..., max(d - 2, 0) if last_axis else 0, None, None]
    gaps = values[..., None] - values[..., None, :]
    apart = abs(roots[..., None] - roots[..., None, :]) > xp.maximum(tau, tau.mT)
    apart = apart & (abs(gaps) >= float(xp.finfo(gaps.dtype).tiny))
    if settings.warns:
        _warn_of_ties(kit, ~apart & ~xp.isnan(gaps), gaps, last_axis)
    spin, dx = clouds.without_spin(x, dx, x, covariance, apart)
    change = sym(sets.moment(x, clouds.d_fractions * x + 2 * fractions * dx))

    def turn(matrix: Array) -> Array:
        """The axes' move for this change of the covariance, in their own frame."""
        return kit.quotient(matrix, gaps, apart)

    def tied(matrix: Array) -> Array:
        return xp.where(apart, 0, matrix)

    # Every term with `step` is zero, and is there for its derivative.
    (step,) = kit.run_upcast(_STEP, Settings(), covariance)
    by_change, by_step = turn(change), turn(step)
    change_then = change + kit.product(by_change, step) + kit.product(by_step, change)
    of_ties = kit.product(tied(step), by_change) + kit.product(tied(change), by_step)
    move = turn(change_then - of_ties) + spin + xp.where(apart, kit.product(by_step, spin), 0)
    move = move - tied(sym(kit.product(by_step, (by_change + spin).mT)))
    return [d_mean[..., 0, :], _diagonal(kit, change_then) * unit * unit, kit.product(move, axes)]


def _tangent(kit: Toolkit, settings: Settings, inputs: Arrays, directions: Arrays) -> Arrays:
    """As a step of a second derivative, where the backward tells of the terms that matter."""
    return principal_tangents(kit, settings._replace(warns=False), inputs, directions)


def _hessian(
    kit: Toolkit, settings: Settings, inputs: Arrays, gradients: Arrays, directions: Arrays
) -> Arrays:
    """A loss of tied variances lacks a term that no gradient shows: its curvature in their gap."""
    settings = settings._replace(warns=gradients[1] is not None)
    return hessian_by_tangent(PCA, principal_tangents, kit, settings, inputs, gradients, directions)


def _forward_mode(kit: Toolkit, call: Call, directions: Arrays) -> Arrays:
    return principal_tangents(kit, call.settings._replace(warns=True), call.inputs, directions[:2])


Formulas(PCA, PCA.make_backward(), _tangent, _hessian, hessian_uses_vjp=True).register()
RULES[PCA] = RULES[PCA]._replace(tangents=_forward_mode)
