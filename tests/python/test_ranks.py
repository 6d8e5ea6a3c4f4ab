"""Two PyTorch ranks over gloo, on loopback, give a single process's bits."""

from datetime import timedelta

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.nn
import torch.multiprocessing

import bsvd
from array_support import FUNCTIONS, call, inputs_for
from support import assert_same_bits, gaussian

pytestmark = pytest.mark.skipif(
    not (dist.is_available() and dist.is_gloo_available()), reason="this PyTorch has no gloo"
)

COUNT = 37
SHARES = [slice(0, 26), slice(26, COUNT)]  # uneven, so that matrices change lanes


def results_for(share):
    """For each function: its outputs, and its inputs' gradients where it has any."""
    results = {}
    for function in FUNCTIONS:
        inputs = [
            torch.tensor(x[share], requires_grad=function != "svd_backward")
            for x in inputs_for(function, (COUNT,), np.float32)
        ]
        outputs = call(function, inputs)
        if tracked := [x for x in outputs if x.requires_grad]:
            weights = [gaussian(COUNT, *x.shape[1:], dtype=np.float32)[share] for x in tracked]
            outputs += torch.autograd.grad(tracked, inputs, [torch.tensor(x) for x in weights])
        results[function] = [x.detach() for x in outputs]
    return results


def gathered(part):
    """Every rank's part, in order."""
    parts = [part.new_empty((share.stop - share.start, *part.shape[1:])) for share in SHARES]
    parts[dist.get_rank()] = part.contiguous()
    for rank, one in enumerate(parts):
        dist.broadcast(one, rank)
    return torch.cat(parts)


class Reduced(torch.autograd.Function):
    """The identity, whose backward sums the gradient over the ranks, or else a constant."""

    @staticmethod
    def forward(ctx, s, of_gradient):
        ctx.of_gradient = of_gradient
        return s.clone()

    @staticmethod
    def backward(ctx, g):
        total = g.sum(0) if ctx.of_gradient else torch.ones(1)
        dist.all_reduce(total)
        return g + total if ctx.of_gradient else g, None


def from_all_ranks(x):
    return functional.all_gather_tensor_autograd(x, 0, dist.group.WORLD)


MIXING = {
    "all_reduce": lambda s: s / dist.nn.all_reduce(s.sum(0)),
    "entry by entry": lambda s: s * dist.nn.all_reduce(s),
    "functional": lambda s: s / from_all_ranks(s.sum(0)).sum(),
    "own backward": lambda s: Reduced.apply(s, True),
}
NOT_MIXING = {
    "detached": lambda s: s + 0 * dist.nn.all_reduce(s.detach().sum(0)),
    "other traffic": lambda s: Reduced.apply(s, False),
    "no traffic": lambda s: s.flip(0).flip(0),
}


def gradient_or_error(f, count):
    a = torch.tensor(gaussian(count, 3, 3), requires_grad=True)
    try:
        return torch.autograd.grad(bsvd.spectral(a, f).sum(), a)[0]
    except ValueError as error:
        return str(error)


def outcomes_for(rank):
    """One matrix cannot mix with its own batch, and a larger batch must not take more passes."""
    counts = {"entry by entry": 4, "other traffic": 4}
    functions = (MIXING | NOT_MIXING).items()
    return {name: gradient_or_error(f, counts.get(name, 1 + 8 * rank)) for name, f in functions}


def run_rank(rank, folder):
    options = {"rank": rank, "world_size": len(SHARES), "timeout": timedelta(seconds=60)}
    dist.init_process_group("gloo", f"file://{folder}/store", **options)
    mine = results_for(SHARES[rank])
    whole = {function: [gathered(x) for x in parts] for function, parts in mine.items()}
    torch.save(whole | outcomes_for(rank), folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def seen_by_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.multiprocessing.spawn(run_rank, (folder,), nprocs=len(SHARES))
    return [torch.load(folder / f"{rank}.pt") for rank in range(len(SHARES))]


def test_every_rank_gathers_the_bits_of_a_single_call(seen_by_ranks):
    expected = results_for(slice(None))
    assert len(expected["svd"]) == len(bsvd.SVDResult._fields) + 2  # with info and a gradient
    for seen in seen_by_ranks:
        for function in FUNCTIONS:
            assert_same_bits(seen[function], expected[function])


@pytest.mark.parametrize("name", MIXING)
def test_every_rank_refuses_an_f_that_mixes_ranks(seen_by_ranks, name):
    for seen in seen_by_ranks:
        assert "depends on the values of another" in str(seen[name])


@pytest.mark.parametrize("name", NOT_MIXING)
def test_no_other_f_is_refused(seen_by_ranks, name):
    for seen in seen_by_ranks:
        np.testing.assert_allclose(seen[name], 1, rtol=1e-12)
