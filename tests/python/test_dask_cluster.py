"""Two worker processes on loopback give a single call's bits, even if one of them dies."""

import os
import signal

import numpy as np
import pytest

import bsvd
from array_support import FUNCTIONS, call, inputs_for
from support import assert_same_bits, gaussian

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

PATIENCE = 120  # seconds after which a test counts as hung


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path_factory.mktemp("workers")),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def gather(client, futures):
    return [future.result(PATIENCE) for future in futures]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("chunks", [{0: (1, 7, 2)}, {0: 4, 1: 2, 2: 2}], ids=str)
@pytest.mark.slow
def test_any_chunking(client, function, chunks):
    inputs = inputs_for(function, (10, 3), np.float32)
    lazy = [da.from_array(x).rechunk(chunks) for x in inputs]
    if function == "spectral":  # A lambda travels by value, so workers need not import PyTorch.
        outputs = list(bsvd.spectral(*lazy, lambda s: s * s, return_info=True))
    else:
        outputs = call(function, lazy)
    assert_same_bits(gather(client, client.compute(outputs)), call(function, inputs))


def test_a_worker_dies_between_the_two_steps_of_a_chunk(client, tmp_path):
    a, chunks, folder = gaussian(120, 9, 3), 12, str(tmp_path)

    def square_or_die(s):
        """Notes each chunk, and kills the first worker that reaches its third."""
        if len(s) == 2:  # the check for mixing
            return s * s
        with open(f"{folder}/{os.getpid()}.log", "a+") as log:
            print(s[0, 0].hex(), file=log, flush=True)
            log.seek(0)
            is_third = len(log.readlines()) == 3
        if is_third:
            try:
                os.symlink(str(os.getpid()), f"{folder}/victim")
            except FileExistsError:
                return s * s
            os.kill(os.getpid(), signal.SIGKILL)
        return s * s

    workers = set(client.run(os.getpid).values())
    y = bsvd.spectral(da.from_array(a, chunks=(len(a) // chunks, 9, 3)), square_or_die)
    results = gather(client, client.compute([y, *bsvd.svd(y)]))
    expected = bsvd.spectral(a, np.square)
    assert_same_bits(results, [expected, *bsvd.svd(expected)])

    victim = int(os.readlink(tmp_path / "victim"))
    assert victim in workers
    logs = {int(path.stem): path.read_text().split() for path in tmp_path.glob("*.log")}
    interrupted = logs.pop(victim)
    redone = {chunk for log in logs.values() for chunk in log}
    assert len(interrupted) == 3
    assert interrupted[-1] in redone
    assert len(redone | set(interrupted)) == chunks
    client.wait_for_workers(2, PATIENCE)
    assert victim not in client.run(os.getpid).values()
