"""What users' programs and saved files rely on. Add to these tables, but change no entry."""

import inspect
import pickle

import numpy as np
import pytest
import torch

import bsvd

SHARED = "return_info=False, tie_rtol=None, max_sweeps=None"
SELECTION = "offsets=None, indices=None"
SCIPYS = "overwrite_a=False, check_finite=False"
SIGNATURES = {
    "svd": "a=None, full_matrices=True, compute_uv=True, hermitian=False, subset_by_index=None, *, "
    f"signed=False, {SHARED}, A=None, driver=None, out=None, {SCIPYS}, lapack_driver=None",
    "svdvals": "a=None, *, return_info=False, max_sweeps=None, A=None, driver=None, out=None, "
    f"signed=False, {SCIPYS}",
    "svd_backward": "u, s, vh, grad_u=None, grad_s=None, grad_vh=None, *, return_info=False, "
    "tie_rtol=None, noise_rule=True",
    "matmul": "a, b, *, out=None, precision=None",
    "nearest_rotation": f"a, *, {SHARED}",
    "polar": f"a, side='right', *, {SHARED}",
    "procrustes": f"x, y, weights=None, scale=False, *, {SHARED}, center=True, {SELECTION}",
    "null_vector": f"a, *, {SHARED}, weights=None, {SELECTION}",
    "spectral": f"a, f, *, signed=False, {SHARED}, hermitian=False",
    "pinv": f"a=None, rtol=None, hermitian=False, *, rcond=None, {SHARED}, atol=None, A=None, "
    "out=None, check_finite=False",
    "eigh": f"a=None, UPLO='L', symmetrize_input=False, *, {SHARED}, input=None, out=None",
    "eigvalsh": "a=None, UPLO='L', *, symmetrize_input=False, return_info=False, max_sweeps=None, "
    "input=None, out=None",
    "eigh_backward": "w, v, grad_w=None, grad_v=None, *, return_info=False, tie_rtol=None, "
    "noise_rule=True",
    "spectral_jacobian": f"a, f, *, signed=False, project=False, jac=None, {SHARED}",
    "pca": f"points, weights=None, *, center=True, {SELECTION}, {SHARED}",
    "get_include": "",
    "compat.svd": "input, some=True, compute_uv=True, out=None",
}
# A new field would break a program that unpacks the tuple.
FIELDS = {
    "SVDResult": ("U", "S", "Vh"),
    "PolarResult": ("Q", "P"),
    "ProcrustesResult": ("rotation", "translation", "scale"),
    "WithInfo": ("result", "info"),
    "compat.SVDResult": ("U", "S", "V"),
    "EighResult": ("eigenvalues", "eigenvectors"),
    "PCAResult": ("mean", "variances", "axes"),
}
STATUS = {
    "NOT_FINITE": 1,
    "INVALID": 2,
    "NOT_CONVERGED": 4,
    "NOT_UNIQUE": 8,
    "OVERFLOW": 16,
    "DROPPED_TERM": 32,
}
NAMES = [*SIGNATURES, *FIELDS, "Status", "DroppedTermWarning"]

# torch.export.save writes calls of these: their tensors, with "?" if optional, and result count.
FIT = "x y weights?"
SETS = "weights? offsets? indices?"
MAP = "a values slopes? curvatures? u s vh"
OPERATORS = {
    "svd": ("a", 4),
    "svd_backward": ("u s vh grad_u? grad_s? grad_vh?", 2),
    "matmul": ("a b", 2),
    "nearest_rotation": ("a", 2),
    "nearest_rotation_backward": ("a grad_rotation?", 2),
    "polar": ("a", 3),
    "polar_backward": ("a grad_q? grad_p?", 2),
    "null_vector": ("a", 2),
    "null_vector_backward": ("a grad_v?", 2),
    "pinv": ("a", 2),
    "pinv_backward": ("a grad_inverse?", 2),
    "procrustes": (FIT, 4),
    "procrustes_backward": (f"{FIT} grad_rotation? grad_translation? grad_scale?", 4),
    "spectral_map": (MAP, 2),
    "spectral_map_backward": (f"{MAP} grad_y?", 8),
    "eigh": ("a", 3),
    "eigh_backward": ("w v grad_w? grad_v?", 2),
    "match_factors": ("u s vh", 2),
    "spectral_jacobian_map": (MAP, 2),
    "pca": (f"points {SETS}", 4),
    "pca_backward": (f"points {SETS} grad_mean? grad_variances? grad_axes?", 3),
    "null_vector_of_sets": (f"a {SETS}", 2),
    "null_vector_of_sets_backward": (f"a {SETS} grad_v?", 3),
    "procrustes_of_sets": (f"x y {SETS}", 4),
    "procrustes_of_sets_backward": (f"x y {SETS} grad_rotation? grad_translation? grad_scale?", 4),
}
OPERATOR_SETTINGS = (
    "bool info, float? tie_rtol, int max_sweeps, bool vectors, bool full, bool signed, "
    "bool noise_rule, float? pinv_rtol, bool fit_scale, str? output_type, int skipped"
)


def public(name):
    return eval(f"bsvd.{name}")


def breaks(function, parameters):
    """The parameters by which `function` differs from a signature, new optional keywords aside."""

    def described(f):
        return {
            x.name: (x.kind, None if x.kind == x.KEYWORD_ONLY else place, repr(x.default))
            for place, x in enumerate(inspect.signature(f).parameters.values())
        }

    old, new = described(eval(f"lambda {parameters}: None")), described(function)
    for x in inspect.signature(function).parameters.values():
        if x.name not in old and x.kind == x.KEYWORD_ONLY and x.default is not x.empty:
            del new[x.name]
    return {name for name in old | new if old.get(name) != new.get(name)}


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b=1, *, new=0, c=None: 0, set()),
        (lambda a, b=1, *, c=None, new: 0, {"new"}),
        (lambda a, b=1, new=0, *, c=None: 0, {"new"}),
        (lambda a, b=True, *, c=None: 0, {"b"}),
        (lambda a, *, b=1, c=None: 0, {"b"}),
        (lambda a, /, b=1: 0, {"a", "c"}),
        (lambda b, a=1, *, c=None: 0, {"a", "b"}),
    ],
)
def test_what_counts_as_a_break(function, expected):
    assert breaks(function, "a, b=1, *, c=None") == expected


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    assert not breaks(public(name), SIGNATURES[name])


def test_exported_names():
    exported = {*bsvd.__all__, *(f"compat.{name}" for name in bsvd.compat.__all__)}
    assert exported >= {*NAMES, "compat", "NO_RESULT_MASK"}
    assert {name for name in vars(bsvd) if not name.startswith("_")} == set(bsvd.__all__)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_holds_the_public_name(name):
    module, _, attribute = f"bsvd.{name}".rpartition(".")
    assert pickle.dumps(public(name), protocol=0).startswith(f"c{module}\n{attribute}\n".encode())


@pytest.mark.parametrize("name", FIELDS)
def test_result_fields(name):
    assert issubclass(public(name), tuple)
    assert public(name)._fields == FIELDS[name]


def test_result_types():
    a = np.eye(2)
    results = bsvd.svd(a), bsvd.polar(a), bsvd.procrustes(a, a), bsvd.pinv(a, return_info=True)
    kinds = [type(x) for x in (*results, bsvd.compat.svd(a), bsvd.eigh(a), bsvd.pca(a))]
    assert kinds == [public(name) for name in FIELDS]
    assert results[-1].info.dtype == np.int32


def test_status_and_warning():
    assert {name: int(bsvd.Status[name]) for name in STATUS} == STATUS
    assert bsvd.Status.INVALID | bsvd.Status.OVERFLOW is bsvd.Status(18)
    assert bsvd.NO_RESULT_MASK == 0x7F000003
    assert issubclass(bsvd.DroppedTermWarning, RuntimeWarning)


@pytest.mark.parametrize("name", OPERATORS)
def test_pytorch_operator(name):
    """Arguments with defaults may follow those of a saved program."""

    def described(x):
        return x.name, str(x.type), x.kwarg_only, x.alias_info

    tensors, count = OPERATORS[name]
    inputs = ", ".join(f"Tensor{'?' * x.endswith('?')} {x.strip('?')}" for x in tensors.split())
    outputs = ", ".join(["Tensor"] * count)
    old = torch._C.parse_schema(f"bsvd::{name}({inputs}, {OPERATOR_SETTINGS}) -> ({outputs})")
    new, known = getattr(torch.ops.bsvd, name).default._schema, len(old.arguments)
    assert [described(x) for x in new.arguments[:known]] == [described(x) for x in old.arguments]
    assert [described(x) for x in new.returns] == [described(x) for x in old.returns]
    assert all(x.has_default_value() for x in new.arguments[known:])


def test_pytorch_operator_for_hermitian():
    assert str(torch.ops.bsvd.mirrored.default._schema) == "bsvd::mirrored(Tensor a) -> Tensor"


@pytest.mark.parametrize("name", FIELDS)
def test_pytorch_saves_a_result_under_its_public_name(name):
    _, structure = torch.utils._pytree.tree_flatten(public(name)(*FIELDS[name]))
    assert f'"bsvd.{name}"' in torch.utils._pytree.treespec_dumps(structure)
