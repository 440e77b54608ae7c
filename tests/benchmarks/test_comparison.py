import numpy as np
import pytest
from comparison.contest import disagreement
from comparison.entrants import ENTRANTS
from comparison.environments import pins_of
from comparison.results import P50, P99, RATE, figures, verdicts
from comparison.tables import page
from comparison.wire import binary_bodies
from comparison.workloads import workloads
from generated import dense_graph, mixed_tables
from peers.columns import encoder

from onehop.core.encoding import Encoder
from onehop.service import tensors
from onehop.training.tables import TableOptions, read_tables

ROLES = {"us": "onehop", "keys": "variant", "quick": "peer", "steady": "peer", "constant": "floor"}


def results_of(*cells):
    """Each cell is (workload, server, rates of the rounds, lone p50, lone p99)."""
    series = [
        {
            "workload": workload,
            "server": server,
            "connections": connections,
            "settings": f"for {connections}",
            "runs": [
                {
                    "requests": rate / 2,
                    "seconds": 0.5,
                    "cpu_s": 0.3,
                    "p50_us": p50 * connections,
                    "p99_us": p99 * connections,
                }
                for rate in rates
            ],
        }
        for workload, server, rates, p50, p99 in cells
        for connections in (32, 1)
    ]
    costs = {"first_answer_s": 1, "resident_mb": 100, "processes": 1, "versions": {}}
    return {
        "command": "compare",
        "hardware": "a computer",
        "rounds": 3,
        "seconds": 0.5,
        "workloads": {cell[0]: {"title": cell[0], "model": "small", "connections": 32} for cell in cells},
        "servers": {key: {"name": key, "role": role, **costs} for key, role in ROLES.items()},
        "series": series,
    }


CORA = results_of(
    ("cora-dense", "us", [900, 3000, 3100], 50, 120),
    ("cora-dense", "keys", [9000], 1, 1),
    ("cora-dense", "constant", [9000], 1, 1),
    ("cora-dense", "quick", [1000], 100, 900),
    ("cora-dense", "steady", [500], 150, 200),
)


def outcomes(results):
    return [(each.measure, each.against, each.ratio, each.met) for each in verdicts(results)]


def test_each_measure_is_held_against_the_peer_that_is_best_at_it():
    assert outcomes(CORA) == [
        (RATE, "quick", 3, True),
        (P50, "quick", 0.5, True),
        (P99, "steady", 0.6, False),
    ]


def test_figures_are_medians_with_the_rates_range():
    (us,) = (each for each in figures(CORA, "cora-dense") if each.name == "us")
    assert (us.per_second, us.slowest, us.fastest, us.p50, us.loaded_p50) == (3000, 900, 3100, 50, 1600)
    assert us.cpu == pytest.approx(200)


def test_targets_against_the_floor_and_an_ordinary_node():
    results = results_of(
        ("cora-id", "us", [500], 10, 10),
        ("cora-id", "constant", [1000], 5, 5),
        ("dense", "us", [500], 10, 10),
        ("hubs", "us", [100], 30, 90),
    )
    assert outcomes(results) == [(RATE, "constant", 0.5, False), (P50, "OneHop, an ordinary node", 3, True)]


def test_the_page_shows_a_miss_and_both_settings():
    assert "| 120 | steady | 200 | 0.60 | ≤ 0.5 | **no** |" in page(CORA)
    assert "for 32; alone, for 1" in page(CORA)


@pytest.mark.parametrize("found", [[0.7, 0.3], [0.301, 0.699], [0.3, np.nan], [0.3], [0.3, 0.7, 0]])
def test_a_wrong_answer_is_caught(found):
    assert disagreement(np.array(found), np.array([0.3, 0.7]))


def test_rounding_is_not_a_wrong_answer():
    assert disagreement(np.array([0.3, 0.7], np.float32), np.array([0.3, 0.7])) is None


def test_binary_bodies_of_different_lengths_share_one_header():
    inputs = [{"features": np.ones((rows, 3), np.float32), "id": ["a"] * rows} for rows in (1, 1000)]
    bodies, headers = binary_bodies(inputs)
    for body, given in zip(bodies, inputs, strict=True):
        _, found = tensors.decode(body, headers["Inference-Header-Content-Length"], 1000)
        assert list(found["id"]) == given["id"]
        np.testing.assert_array_equal(found["features"], given["features"])


def test_the_peers_encode_columns_as_onehop_does():
    nodes, edges = mixed_tables(300)
    schema = read_tables(nodes, edges, TableOptions("label")).schema
    assert {column.kind for column in schema.columns} == {"number", "boolean", "category", "date", "text"}
    encode, ours = encoder(schema.model_dump()["columns"]), Encoder(schema)
    for values in nodes.drop("id", "label").to_dicts():
        row = np.zeros(schema.width, np.float32)
        encode(values, row)
        np.testing.assert_allclose(row, ours.encode(values)[0], atol=1e-6)


def test_hubs_have_exactly_their_degree():
    degrees = np.diff(dense_graph(500, 4, 3, hubs=2, hub_degree=300).adjacency.indptr)
    assert degrees[-2:].tolist() == [300, 300]
    assert degrees[:-2].max() < 40


@pytest.mark.parametrize("entrant", ENTRANTS.values(), ids=ENTRANTS)
def test_entrants_name_real_workloads_and_pinned_packages(entrant, tmp_path):
    assert set(entrant.takes or ()) <= set(workloads(tmp_path))
    if entrant.environment:
        pinned = {line.partition("==")[0] for line in pins_of(entrant.environment).splitlines()}
        assert pinned >= set(entrant.packages)
        assert "torch" not in pinned
