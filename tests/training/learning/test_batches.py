import numpy as np
import torch
from communities import communities

from onehop.training.batches import sampled_edges
from onehop.training.methods.hop import _Step
from onehop.training.view import View

GRAPH = communities()
ROWS = np.arange(0, 300, 3)


def test_short_rows_are_kept_whole():
    assert (sampled_edges(GRAPH.adjacency, ROWS, 300) != GRAPH.adjacency[ROWS]).nnz == 0


def test_long_rows_are_cut_to_distinct_neighbors_and_each_gets_its_turn():
    torch.manual_seed(0)
    whole = GRAPH.adjacency[ROWS]
    samples = [sampled_edges(GRAPH.adjacency, ROWS, 3) for _ in range(80)]
    assert ((samples[0].toarray() == 1).sum(1) == np.minimum(np.diff(whole.indptr), 3)).all()
    assert ((sum(samples) > 0) != (whole > 0)).nnz == 0


def test_a_batch_gives_the_whole_graphs_means_and_degrees():
    view, edges = View(GRAPH.x, GRAPH.adjacency, torch.device("cpu")), GRAPH.adjacency[ROWS]
    batch, whole = _Step(view, ROWS, edges), _Step(view, ROWS, edges, every_node=True)
    torch.testing.assert_close(batch.mean @ batch.features, whole.mean @ whole.features)
    torch.testing.assert_close(batch.features[batch.own], whole.features[whole.own])
    assert _Step(view, ROWS, sampled_edges(GRAPH.adjacency, ROWS, 2)).degree.equal(whole.degree)
