import numpy as np
import pytest
from communities import communities
from scipy.sparse import csr_array
from scipy.stats import spearmanr

from onehop.training.datasets import BENCHMARKS, load_dataset
from onehop.training.graph import adjacency_of
from onehop.training.inputs import Inputs
from onehop.training.scaling import Scaling
from onehop.training.structure import structural_inputs

RNG = np.random.default_rng(0)
NORMAL, RARE = RNG.normal(size=2000), RNG.random(2000) < 0.1


def scaled(*columns):
    x = np.column_stack(columns).astype(np.float32)
    return Scaling.fit(x).apply(x)


@pytest.mark.parametrize("column", [40 + 9 * NORMAL, 1.7e9 + 1e6 * NORMAL, 1e-7 * NORMAL])
def test_plain_numbers_are_standardised(column):
    np.testing.assert_allclose(scaled(column)[:, 0], (column - column.mean()) / column.std(), atol=1e-3)


@pytest.mark.parametrize("column", [100 * np.exp(3 * NORMAL), np.append(NORMAL[1:], 3e38), NORMAL**5])
def test_a_heavy_tail_does_not_flatten_the_other_values(column):
    curved = scaled(column)[:, -1]
    assert np.subtract(*np.quantile(curved, [0.9, 0.1])) > 1
    assert spearmanr(curved, column).statistic > 0.999


def test_a_constant_is_zeroed_and_indicators_and_word_weights_stay():
    x = scaled(np.full(2000, 7.0), NORMAL > -1, RARE * 0.25)
    np.testing.assert_array_equal(x, np.column_stack([np.zeros(2000), NORMAL > -1, RARE * 0.25]))


def test_sparse_features_scale_like_dense_ones_and_stay_sparse():
    columns = [
        RARE,
        RARE * 1e4 * np.exp(2 * NORMAL),
        *(NORMAL + shift for shift in range(40)),
        np.exp(3 * NORMAL),
    ]
    x = csr_array(np.column_stack(columns), dtype=np.float32)
    result = Scaling.fit(x).apply(x)
    np.testing.assert_allclose(result.toarray(), scaled(*columns), atol=1e-5)
    assert result.nnz <= x.nnz


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_benchmarks_stay_as_they_are(real_data, name):
    x = load_dataset(name).x
    assert Scaling.fit(x).apply(x) is x


def test_structure_tells_a_hub_from_a_triangle_from_a_leaf():
    edges = np.array([[0, 1], [0, 2], [1, 2], [0, 3], [0, 4]])
    inputs = structural_inputs(adjacency_of(*edges.T, None, 6, False))
    degree, clustering = inputs[:, 0], inputs[:, -1]
    assert degree[0] > degree[1] == degree[2] > degree[3] == degree[4] > degree[5]
    assert clustering[1] > clustering[0] > clustering[3] == clustering[5]


@pytest.mark.parametrize("width", [0, 2])
def test_without_varying_features_hidden_nodes_are_unknown_ones(width):
    hidden = np.arange(300) < 50
    x = Inputs.of(communities(x=np.ones((300, width), np.float32)), hidden).x[:, width:]
    assert not x[hidden].any()
    assert x[~hidden].std(axis=0).min() > 0.5
