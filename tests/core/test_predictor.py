import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from tiny import EDGES, OWN, features, make_bundle, save_onnx

from onehop.core import Limits, Node, Predictor
from onehop.core.calibration import Calibration, Calibrator
from onehop.core.errors import InputError, NotFoundError, TooLargeError, UnavailableError

EVEN = features(0.5, 0.5)


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return Predictor(make_bundle(tmp_path_factory.mktemp("models")), limits=Limits(neighbors=5))


def red(predictor, **request):
    return predictor.predict(request)["probabilities"]["red"]


def test_an_answer_in_full(predictor):
    assert predictor.predict({"id": "a"}) == {
        "id": "a",
        "label": "red",
        "confidence": approx(0.6),
        "probabilities": {"red": approx(0.6), "blue": approx(0.4)},
        "neighbors_used": 2,
        "model": "tiny",
        "version": 1,
    }


@pytest.mark.parametrize(
    ("node", "expected", "used"),
    [
        ({"id": "a", "features": EVEN}, 0.4, 2),
        ({"id": "a", "features": np.array(EVEN)}, 0.4, 2),
        ({"id": "a", "sparse_features": {"indices": [1], "values": [np.log(4).item()]}}, 0.25, 2),
        ({"id": "a", "sparse_features": {"indices": [], "values": []}}, 0.4, 2),
        ({"id": 7}, 0.55, 1),
        ({"id": "alone"}, 0.6, 0),
        ({"features": EVEN, "neighbors": ["a", 7]}, 0.65, 2),
        ({"id": "a", "neighbors": ["7", "7", "a"]}, 0.8, 1),
        ({"id": "a", "neighbors": []}, 0.9, 0),
        ({"features": features(0.3, 0.7)}, 0.3, 0),
        ({"id": "new", "features": features(0.3, 0.7)}, 0.3, 0),
        ({"id": "a", "gamma": 0}, 0.3, 2),
        ({"features": EVEN, "neighbors": ["a", "b", "a"], "neighbor_weights": [9, 1, 3]}, 0.6125, 2),
    ],
)
def test_each_kind_of_node(predictor, node, expected, used):
    answer = predictor.predict(node)
    assert (answer["probabilities"]["red"], answer["neighbors_used"]) == (approx(expected), used)


def test_unknown_neighbors_are_listed_and_left_out(predictor):
    answer = predictor.predict({"features": EVEN, "neighbors": ["x", "a"], "neighbor_weights": [5, 1]})
    assert (answer["confidence"], answer["unknown_neighbors"]) == (approx(0.7), ["x"])


def test_only_new_nodes_of_the_same_request_affect_each_other(predictor):
    asker = {"features": EVEN, "neighbors": ["new", "b"]}
    nodes = [asker, {"id": "new", "features": features(0.8, 0.2)}, {"id": "b", "features": EVEN}]
    assert predictor.predict({"nodes": nodes})["predictions"][0]["probabilities"]["red"] == approx(0.5)
    requests = [predictor.begin(node) for node in nodes]
    predictor.run(requests)
    assert requests[0].unknown_neighbors == {0: ["new"]}


def test_a_failing_request_leaves_its_batch_mates_alone(predictor):
    nodes = [{"id": "nobody"}, {"id": "a", "gamma": 1}, {"features": [1]}, {"id": "a", "features": EVEN}]
    requests = [predictor.begin(node) for node in nodes]
    predictor.run(requests)
    assert [type(request.error) for request in requests[::2]] == [NotFoundError, InputError]
    assert [request.probabilities[0, 0] for request in requests[1::2]] == approx([0.9, 0.4])


@pytest.mark.parametrize("size", [0, 1, 2, 7, 4096])
def test_a_row_scores_the_same_alone_or_batched(predictor, size):
    x = np.random.default_rng(0).normal(size=(size, 2)).tolist()
    nodes = [{"id": list(OWN)[at % 5], "features": row} for at, row in enumerate(x)]
    batched = predictor.predict({"nodes": nodes})["predictions"]
    assert len(batched) == size
    for node, answer in list(zip(nodes, batched, strict=True))[::-300]:
        assert answer["probabilities"] == approx(predictor.predict(node)["probabilities"], abs=1e-6)


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ({"id": "nobody"}, NotFoundError, "id: found 'nobody'"),
        ({"nodes": [{"id": "a"}, {"id": "nobody"}]}, NotFoundError, r"nodes\[1\].id"),
        ({"id": "a", "model": "other"}, NotFoundError, "expected 'tiny'"),
        ({"id": "a", "min_graph_version": 1}, UnavailableError, "graph is at 0"),
        ({}, InputError, "neither an id nor features"),
        ([], InputError, "body: found"),
        ({"id": True}, InputError, "id: found True, expected a string or an integer"),
        ({"id": "\ud800"}, InputError, "id: found"),
        ({"id": "a", "neighbours": []}, InputError, "neighbours: found an unknown key"),
        ({"id": "a", "nodes": []}, InputError, "id: found an unknown key"),
        ({"id": "a", "gamma": 2}, InputError, "gamma: found 2"),
        ({"id": "a", "coverage": 0.9}, InputError, "not calibrated"),
        ({"features": [1, 2, 3]}, InputError, "found 3 numbers, expected a list of 2"),
        ({"features": [1, "2"]}, InputError, r"features\[1\]: found '2'"),
        ({"features": [[1], [2]]}, InputError, r"features\[0\]"),
        ({"features": [0, float("nan")]}, InputError, r"features\[1\]: found nan"),
        ({"features": np.array([0, 1e300])}, InputError, r"features\[1\]"),
        ({"features": [1e39, 0]}, InputError, r"features\[0\]"),
        ({"features": {"price": 1}}, InputError, "features"),
        ({"features": EVEN, "sparse_features": {"indices": [], "values": []}}, InputError, "only one"),
        ({"sparse_features": {"indices": [2], "values": [1]}}, InputError, "below 2"),
        ({"sparse_features": {"indices": [0, 0], "values": [1, 1]}}, InputError, "repeated"),
        ({"sparse_features": {"indices": [0], "values": []}}, InputError, "as many"),
        ({"id": "a", "neighbor_weights": []}, InputError, "neighbor_weights"),
        ({"id": "a", "neighbors": ["b"], "neighbor_weights": [0]}, InputError, r"neighbor_weights\[0\]"),
        (
            {"nodes": [{"id": "x", "features": EVEN}] * 2 + [{"id": "a", "neighbors": ["x"]}]},
            InputError,
            "several",
        ),
        ({"id": "a", "neighbors": ["b"] * 6}, TooLargeError, "at most 5"),
        ({"nodes": [{"id": "a"}] * 4097}, TooLargeError, "at most 4,096"),
    ],
)
def test_errors_name_the_field(predictor, body, error, words):
    with pytest.raises(error, match=words):
        predictor.predict(body)


def test_finite_values_that_overflow_in_the_model_are_refused(tmp_path):
    predictor = Predictor(make_bundle(tmp_path, weight=[[2, 0], [2, 0]]))
    with pytest.raises(InputError, match=r"nodes\[1\].features.*overflow"):
        predictor.predict({"nodes": [{"id": "a"}, {"features": [3e38, 3e38]}]})


def test_top_k_lists_the_likeliest(predictor):
    assert list(predictor.predict({"id": "alone", "features": [0, 1], "top_k": 1})["probabilities"]) == [
        "blue"
    ]


def test_awkward_ids_stay_distinct(tmp_path):
    ids = [
        "007",
        "7",
        "NA",
        "",
        "7.0",
        "é",
        str(2**53),
        str(2**53 + 1),
        "123e4567-e89b-12d3-a456-426614174000",
    ]
    nodes = {name: features((at + 1) / 10, 1 - (at + 1) / 10) for at, name in enumerate(ids)}
    predictor = Predictor(make_bundle(tmp_path, nodes=nodes, edges=[]))
    assert [red(predictor, id=name) for name in ids] == approx(np.arange(1, 10) / 10)
    assert predictor.predict({"id": 2**53 + 1})["id"] == str(2**53 + 1)


def test_doubled_edges_and_loops_change_nothing(tmp_path, predictor):
    doubled = Predictor(make_bundle(tmp_path, edges=[*EDGES, *EDGES, *(e[::-1] for e in EDGES), ("a", "a")]))
    assert [red(doubled, id=name) for name in OWN] == [red(predictor, id=name) for name in OWN]


def test_messages_follow_direction_and_weight(tmp_path):
    predictor = Predictor(make_bundle(tmp_path, edges=[("a", "b", 3), ("c", "b", 1)], directed=True))
    assert [red(predictor, id="a"), red(predictor, id="b")] == approx([0.9, 0.1 + 0.5 * 0.775])


def test_a_confirmed_label_reaches_neighbors_but_not_its_own_answer(tmp_path):
    predictor = Predictor(make_bundle(tmp_path, labels={"a": "blue"}, label_mode="replace"))
    assert [red(predictor, id="b"), red(predictor, id="a")] == approx([0.1, 0.6])


def test_frozen_inputs_are_zero_for_a_new_node(tmp_path):
    frozen = np.full((5, 1), np.log(3))
    predictor = Predictor(make_bundle(tmp_path, frozen=frozen, weight=[[1, 0], [0, 1], [1, 0]]))
    assert [red(predictor, id=name, features=EVEN) for name in ("alone", "new")] == approx([0.75, 0.5])


def test_a_learned_head_replaces_the_blend(tmp_path):
    def head(path):
        steps = [("Mul", ["mean", "degree"], ["sum"]), ("Sub", ["own", "sum"], ["z"])]
        inputs = {"own": 2, "mean": 2, "degree": 1}
        save_onnx(path, [*steps, ("Softmax", ["z"], ["probabilities"])], inputs, {"probabilities": 2}, {})

    predictor = Predictor(make_bundle(tmp_path, head=head))
    assert red(predictor, id="a") == approx(1 / (1 + np.exp(-1.6)))
    explanation = predictor.predict({"id": "a", "explain": True})["explanation"]
    whole, without = explanation["blend"], {"b": ["c"], "c": ["b"]}
    assert explanation["own"] == approx(red(predictor, id="a", neighbors=[]))
    assert explanation["neighbors"] == [
        {"id": name, "share": approx(whole - red(predictor, id="a", neighbors=rest), abs=1e-6)}
        for name, rest in without.items()
    ]
    assert predictor.predict({"id": "alone", "explain": True})["explanation"]["neighbors"] == []
    with pytest.raises(InputError, match=r"gamma.*learned head"):
        predictor.predict({"id": "a", "gamma": 0.5})


def test_explanation_shares_add_up_to_the_blend(tmp_path):
    nodes = {str(at): features(at / 10, 1 - at / 10) for at in range(1, 10)}
    predictor = Predictor(make_bundle(tmp_path, nodes=nodes, edges=[("9", str(at)) for at in range(1, 9)]))
    answer = predictor.predict({"id": "9", "explain": True})
    assert answer["explanation"] == {
        "blend": approx(answer["confidence"]),
        "own": approx(0.45),
        "neighbors": [{"id": str(at), "share": approx(at / 160)} for at in (8, 7, 6, 5, 4)],
        "other_neighbors": approx(6 / 160, abs=1e-6),
    }
    assert answer["confidence"] == approx(0.45 + 36 / 160)
    assert predictor.predict({"features": [0, 0], "explain": True})["explanation"]["own"] == approx(0.5)


def test_calibration_differs_with_and_without_neighbors(tmp_path):
    calibration = Calibration(
        with_neighbors=Calibrator(temperature=0.5, scores=[0.2, 0.4, 0.8]),
        alone=Calibrator(temperature=2, scores=[0.1, 0.1, 0.1]),
    )
    predictor = Predictor(make_bundle(tmp_path, calibration=calibration))
    assert red(predictor, id="a") == approx(0.36 / 0.52)
    assert [red(predictor, id="a", neighbors=[]), red(predictor, id="a", gamma=1)] == approx([0.75, 0.75])
    sets = [predictor.predict({"id": "a", "coverage": c})["prediction_set"] for c in (0.25, 0.5, 0.75, 0.99)]
    assert sets == [[], ["red"], ["red", "blue"], ["red", "blue"]]


def test_score_gives_an_array(predictor):
    scores = predictor.score([Node(id="a"), Node(features=np.zeros(2, np.float32), neighbors=["a"])])
    assert scores.probabilities[:, 0] == approx([0.6, 0.7])
    with pytest.raises(InputError, match="gamma"):
        predictor.score([Node(id="a")], gamma=5)
