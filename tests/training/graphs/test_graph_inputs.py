import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapes import random_graph, shuffled

from onehop.core.errors import InputError, TooLargeError
from onehop.core.graphs.inputs import Category, GraphSchema, Number, model_inputs
from onehop.core.graphs.molecules import from_smiles
from onehop.core.graphs.whole import WholeGraph
from onehop.training.graphs.collection import Collection
from onehop.training.graphs.task import fit_schema

SCHEMA = GraphSchema(
    numbers=[Number(column=1, center=1, scale=2)],
    categories=[Category(column=0, values=[0, 2])],
    reads=["x", "structure", "summary", "statistics"],
)


def test_many_columns_of_counts_stay_narrow():
    x = np.random.default_rng(0).integers(50, size=(500, 100))
    x[:, 99] %= 3
    schema = fit_schema(Collection([WholeGraph.of(x, [])], np.zeros(1), []), np.array([0]))
    assert (schema.encoding.width, schema.categories[-1].column) == (100 + 19 * 50 + 3, 99)


def test_numbers_are_standardised_and_an_unseen_code_sets_nothing():
    graph = WholeGraph.of(np.array([[0, 5], [2, 1], [1, -1]]), [[0, 1]])
    assert model_inputs(graph, SCHEMA)["x"].tolist() == [[2, 1, 0], [0, 0, 1], [-1, 0, 0]]


@given(st.integers(1, 30), st.integers(0, 80), st.integers(0, 99))
def test_structure_agrees_with_networkx_in_any_node_order(nodes, edges, seed):
    rng = np.random.default_rng(seed)
    graph = random_graph(rng, nodes, edges)
    reference = nx.empty_graph(nodes)
    reference.add_edges_from(graph.edges.T.tolist())
    found = model_inputs(graph, SCHEMA)
    diameter = max(nx.diameter(reference.subgraph(part)) for part in nx.connected_components(reference))
    assert np.expm1(found["statistics"][0]).round().tolist() == [nodes, reference.size(), diameter]
    assert np.expm1(found["structure"][:, 0]).round().tolist() == [d for _, d in reference.degree]
    assert found["structure"][:, 5] == pytest.approx(list(nx.clustering(reference).values()))
    assert np.exp(found["summary"][0, -6]).round() == nx.number_connected_components(reference)
    assert model_inputs(shuffled(graph, rng), SCHEMA)["summary"] == pytest.approx(found["summary"], abs=1e-5)


def star(leaves):
    return WholeGraph.of(np.ones((leaves + 1, 1)), [[0, leaf + 1] for leaf in range(leaves)])


def test_featureless_graphs_get_degrees_and_higher_ones_share_the_last_place():
    data = Collection([star(2), star(5), star(1000)], np.zeros(3), [])
    assert model_inputs(star(5), fit_schema(data, np.array([0])))["x"][:2].tolist() == [[0, 0, 1], [0, 1, 0]]
    x = model_inputs(star(1000), fit_schema(data, np.array([2])))["x"]
    assert (x.shape[1], x.mean(), x.std()) == pytest.approx((1, 0, 1), abs=1e-4)


def test_smiles_become_ogb_atoms_and_bad_ones_are_refused_quietly(capfd):
    graph = from_smiles(" C[O-] ")
    assert graph.x.tolist() == [[5, 0, 4, 5, 3, 0, 2, 0, 0], [7, 0, 1, 4, 0, 0, 2, 0, 0]]
    assert graph.edges.tolist() == [[0, 1], [1, 0]]
    assert from_smiles("*C").x[0, 0] == 118
    for text in ("", "C1CC", "C C", "CCé", "C\0C", "c1cccc1"):
        with pytest.raises(InputError, match="expected a valid molecule"):
            from_smiles(text)
    with pytest.raises(TooLargeError):
        from_smiles("C" * 2001)
    assert capfd.readouterr().err == ""
