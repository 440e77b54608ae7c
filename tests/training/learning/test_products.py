import numpy as np
import pytest
import torch
from communities import communities
from scipy.sparse import csr_array, random_array
from tasks import path

from onehop.training.contrast import Neighborhoods
from onehop.training.deepwalk import DeepWalk
from onehop.training.layers import Dense, Dropout
from onehop.training.loop import seeded
from onehop.training.sparse import Sparse, features_of
from onehop.training.teachers.similar import similar_nodes
from onehop.training.view import View

CPU = torch.device("cpu")


def view_of(adjacency, x=None):
    return View(np.ones((adjacency.shape[0], 1), np.float32) if x is None else x, adjacency, CPU)


@pytest.mark.parametrize("rate", [0, 0.5])
def test_a_sparse_product_and_its_gradient_equal_the_dense_ones(rate):
    sparse = Dropout(rate)(Sparse(csr_array(random_array((7, 5), density=0.4, rng=0)), CPU))
    dense, weight, upstream = sparse @ torch.eye(5), torch.randn(5, 3, requires_grad=True), torch.randn(7, 3)
    torch.testing.assert_close(sparse @ weight, dense @ weight)
    torch.testing.assert_close(torch.autograd.grad(sparse @ weight, weight, upstream)[0], dense.T @ upstream)


@pytest.mark.parametrize(("density", "kind"), [(0.01, Sparse), (0.5, torch.Tensor)])
def test_density_picks_the_product_and_not_the_answer(density, kind):
    x, layer = csr_array(random_array((20, 300), density=density, rng=0, dtype=np.float32)), Dense(300, 4)
    for given in (x, x.toarray()):
        features = features_of(given, CPU)
        assert isinstance(features, kind)
        torch.testing.assert_close(layer(features), layer(torch.tensor(x.toarray())), atol=0.01, rtol=0.01)


def test_dropout_keeps_the_mean_and_differs_from_call_to_call():
    with seeded(0):
        first, second = (Dropout(0.75)(torch.ones(200, 100)) for _ in range(2))
    assert first.unique().tolist() == [0, 4]
    assert first.mean() == pytest.approx(1, abs=0.05)
    assert (first * second).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("hops", [1, 2, 3, 4])
def test_a_batchs_weights_are_a_block_of_the_operators_power(hops):
    view, nodes = view_of(path(6, [1, 2, 3, 4, 5], directed=True)), np.array([4, 0, 2, 3])
    power = np.linalg.matrix_power(view.symmetric.matrix.toarray(), hops)
    found = Neighborhoods(view, hops).weights(nodes).toarray()
    np.testing.assert_allclose(found, power[nodes][:, nodes], rtol=1e-5)


def test_a_batch_from_a_large_graph_still_holds_neighbors():
    view = view_of(path(100_000))
    nodes = Neighborhoods(view, 2).sociable(np.arange(0, 100_000, 1000))
    assert len(nodes) == 100
    assert (view.adjacency[nodes][:, nodes].sum(axis=1) > 0).all()


def test_a_random_neighbor_follows_weights_and_direction():
    with seeded(0):
        drawn = view_of(path(3, [1, 3])).random_neighbors(np.ones(4000, int))
    assert (np.bincount(drawn) / 4000).tolist() == pytest.approx([0.25, 0, 0.75], abs=0.03)
    assert view_of(path(3, directed=True)).random_neighbors(np.arange(3)).tolist() == [0, 0, 1]


def test_positions_are_close_within_a_community():
    graph = communities([60, 60], homophily=0.95)
    with seeded(0):
        positions = DeepWalk(size=8).positions(view_of(graph.adjacency))
    gaps = np.linalg.norm(positions[:, None] - positions, axis=2) + np.diag(np.full(120, np.inf))
    assert (graph.labels[gaps.argmin(1)] == graph.labels).mean() > 0.9


def test_the_feature_graph_links_nearest_nodes_and_leaves_out_blank_ones():
    x = np.array([[1, 0], [0, 1], [9, 1], [1, 9], [0, 0]], np.float32)
    similar = similar_nodes(view_of(path(5), x), k=1)
    assert np.argwhere(similar.operator.matrix.toarray()).tolist() == [[0, 2], [1, 3], [2, 0], [3, 1]]
    assert (similar.pairs[:, 0] != similar.pairs[:, 1]).all()
    assert similar.cosines[:2].tolist() == pytest.approx([0, 9 / 82**0.5])
