"""Two processes under the real torchrun, on loopback, against one process."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from communities import communities
from under_torchrun import sign_answers, train_bundle

import onehop.core
from onehop.core.bundle import STUDENT
from onehop.core.packing import Contents, run_student


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    """The folder that the processes wrote to, and what they printed."""
    folder = tmp_path_factory.mktemp("torchrun")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={port}", Path(__file__).parents[1] / "under_torchrun.py", folder]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    variables = os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_without_dropout_two_processes_take_the_steps_of_one(two):
    for rank in "01":
        np.testing.assert_allclose(np.load(two[0] / f"sign{rank}.npy"), sign_answers(), atol=1e-4)


def test_only_the_first_process_speaks_and_publishes(two):
    folder, printed = two
    assert [path.name for path in (folder / "model").iterdir()] == ["1"]
    assert printed.count("in 2 processes") == printed.count("mini-batches") == printed.count("returned") == 1


def test_the_cache_of_two_processes_is_the_one_that_one_computes(two):
    graph, bundle = communities((100, 100, 101)), two[0] / "model" / "1"
    own, _ = run_student(bundle / STUDENT, Contents(graph.ids, graph.x, graph.adjacency, graph.labels))
    np.testing.assert_allclose(np.load(bundle / "own.npy"), own, atol=1e-6)


def test_two_processes_serve_the_answers_of_one(two, tmp_path):
    ask = {"nodes": [{"id": f"n{row}"} for row in range(301)]}
    predictors = onehop.core.Predictor(two[0] / "model"), train_bundle(tmp_path, batches=True).predictor()
    ours, theirs = ([answer["label"] for answer in each.predict(ask)["predictions"]] for each in predictors)
    assert np.mean(np.equal(ours, theirs)) > 0.95
