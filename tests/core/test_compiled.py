"""The compiled back end must agree with ONNX Runtime, and leave it whatever it doesn't know."""

import math

import numpy as np
import orjson
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from tiny import make_bundle, save_onnx

from onehop.core import Predictor
from onehop.core.backends import BATCHES, crossover
from onehop.core.calibration import Calibration, Calibrator, temper
from onehop.core.classes import Classes
from onehop.core.compiled.lookup import distinct_neighbors, find_rows
from onehop.core.compiled.program import Program
from onehop.core.ids import IdIndex
from onehop.core.repository import EXAMPLE, find_models
from onehop.core.runtime import Network
from onehop.core.strings import Strings
from onehop.training.export import export
from onehop.training.methods.hop import Head, Hop, HopStudent

WIDTH = 400
random = np.random.default_rng(0)


def mlp(path, widths, activation="Relu"):
    steps, weights, source = [], {}, "features"
    for at, shape in enumerate(zip([WIDTH, *widths], widths, strict=False)):
        weights |= {f"w{at}": random.normal(size=shape) / 2, f"b{at}": random.normal(size=shape[1])}
        steps.append(("Gemm", [source, f"w{at}", f"b{at}"], [f"z{at}"]))
        steps.append((activation, [f"z{at}"], [source := f"h{at}"]))
    steps[-1:] = [("Softmax", steps[-1][1], ["own"]), ("Identity", ["own"], ["message"])]
    save_onnx(path, steps, {"features": WIDTH}, {"own": widths[-1], "message": widths[-1]}, weights)
    return path


def both(path):
    network = Network(path)
    return Program.read(path, network.inputs, network.outputs), network


def assert_agree(path, density):
    program, network = both(path)
    inputs = {
        name: (random.random((70, width)) * (random.random((70, width)) < density)).astype(np.float32)
        for name, width in network.inputs.items()
    }
    for name, expected in network(**inputs).items():
        assert program(**inputs)[name] == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize("widths", [[3], [16, 3], [17, 8, 2]])
@pytest.mark.parametrize("density", [0, 0.01, 1])
def test_it_agrees_on_plain_networks(tmp_path, widths, density):
    assert_agree(mlp(tmp_path / "student.onnx", widths), density)


@pytest.mark.parametrize("density", [0.3, 0.6, 1])
def test_a_row_has_the_same_bits_alone_as_among_others(tmp_path, density):
    program, _ = both(mlp(tmp_path / "student.onnx", [100, 40]))
    x = (random.normal(size=(23, WIDTH)) * (random.random((23, WIDTH)) < density) / 50).astype(np.float32)
    assert program(features=x)["own"].tolist() == [
        program(features=row[None])["own"][0].tolist() for row in x
    ]


def test_it_agrees_on_a_student_that_scales_its_features(tmp_path):
    assert_agree(find_models(tmp_path)[EXAMPLE] / "1/student.onnx", 0.5)


@torch.no_grad()
def test_it_agrees_on_learned_messages_and_their_head(tmp_path):
    student, head = HopStudent(Hop(), 5).eval(), Head(Hop(), 3).eval()
    x = torch.rand(4, 5)
    own, message = student(x)
    export(student, {"features": x.numpy()}, {"own": own.numpy(), "message": message.numpy()}, tmp_path / "s")
    ports = {"own": own, "mean": torch.rand(4, sum(head.split)), "degree": torch.ones(4, 1)}
    answers = {"probabilities": head(*ports.values()).numpy()}
    export(head, {name: part.numpy() for name, part in ports.items()}, answers, tmp_path / "h")
    assert_agree(tmp_path / "s", 1)
    assert_agree(tmp_path / "h", 0.7)


def test_an_unknown_operator_is_left_to_onnx_runtime(tmp_path):
    assert both(mlp(tmp_path / "tanh.onnx", [16, 3], "Tanh"))[0] is None


def test_an_overflow_reaches_the_output(tmp_path):
    program, _ = both(mlp(tmp_path / "student.onnx", [16, 3]))
    assert np.isnan(program(features=np.full((1, WIDTH), 3e38, np.float32))["own"]).any()


@pytest.mark.parametrize("temperature", [0.02, 0.7, 1, 3, 50])
@pytest.mark.parametrize("classes", [2, 7, 45])
def test_tempering_is_a_normalised_power(classes, temperature):
    logits = random.normal(size=(200, classes)) * random.random((200, 1)) * 12
    given = softmax(logits, 1).astype(np.float32)
    given[::5, 0] = 0
    with np.errstate(divide="ignore"):
        expected = softmax(np.log(given, dtype=np.float64) / temperature, 1)
    assert temper(given, temperature) == pytest.approx(expected, rel=3e-5, abs=1e-30)


def gemm_head(path):
    steps = [
        ("Concat", ["own", "mean", "degree"], ["all"]),
        ("MatMul", ["all", "w"], ["z"]),
        ("Softmax", ["z"], ["probabilities"]),
    ]
    ports = {"own": 2, "mean": 2, "degree": 1}
    save_onnx(path, steps, ports, {"probabilities": 2}, {"w": random.normal(size=(5, 2))})


@pytest.mark.parametrize("head", [None, gemm_head])
def test_a_node_scores_the_same_alone_as_in_a_batch(tmp_path, head):
    """Alone it takes one compiled call, and in a batch with weights NumPy's."""
    calibration = Calibration(
        with_neighbors=Calibrator(temperature=0.5, scores=[]), alone=Calibrator(temperature=2, scores=[])
    )
    edges = [("a", "b", 3.0), ("a", "c", 1.0), ("c", "7", 1.0)]
    predictor = Predictor(make_bundle(tmp_path, edges=edges, head=head, calibration=calibration), "cpu")
    update = {"nodes": [{"id": "new", "features": [1, 2]}], "add_edges": [("new", "c", 2.0)]}
    predictor.updater.apply([predictor.updater.prepare(update)])
    nodes = [{"id": name} for name in ("a", "b", "c", "new", "alone")]
    nodes += [{"id": "a", "features": [3, 0]}, {"features": [0, 1]}]
    nodes += [{"features": [1, 0], "neighbors": ["new", "b", "gone"], "neighbor_weights": [1, 5, 2]}]
    assert predictor.express
    for node, batched in zip(nodes, predictor.predict({"nodes": nodes})["predictions"], strict=True):
        alone = predictor.predict(node)
        assert alone["probabilities"] == pytest.approx(batched["probabilities"], abs=1e-6)
        assert alone["neighbors_used"] == batched["neighbors_used"]


@pytest.mark.parametrize(
    ("gpu", "expected"),
    [([9] * 6, math.inf), ([0] * 6, 1), ([9, 9, 9, 3, 3, 3], 64), ([0, 9, 9, 9, 3, 3], 256)],
)
def test_the_gpu_gets_the_sizes_from_which_it_is_always_faster(gpu, expected):
    assert len(BATCHES) == 6
    assert crossover([1, 2, 3, 4, 5, 6], gpu) == expected


@given(st.lists(st.text(min_size=1, max_size=3), unique=True), st.lists(st.text(max_size=3)))
def test_many_ids_are_found_as_each_one_is(stored, others):
    ids, asked = Strings.of(stored), Strings.of([*others, *stored])
    index = IdIndex(ids, *IdIndex.build(ids))
    expected = [stored.index(name) if name in stored else -1 for name in asked]
    assert find_rows(asked.data, asked.offsets, *index.arrays).tolist() == expected


@given(st.lists(st.text(max_size=40), min_size=1, max_size=5, unique=True), st.lists(st.text(), min_size=1))
def test_written_predictions_are_the_json_of_shown_ones(names, ids):
    classes, probabilities = Classes(names), random.random((len(ids), len(names)), np.float32) ** 30
    probabilities[:, -1], top_k = probabilities[:, 0], int(random.integers(4))
    used = random.integers(3, size=len(ids)) ** random.integers(20)
    written, found = classes.written(probabilities, used, np.full(len(ids), top_k), Strings.of(ids), b"}")
    text, (ends, winners) = written.tobytes(), found.tolist()
    expected = [
        {"id": name or None, "label": a, "confidence": b, "probabilities": c, "neighbors_used": n}
        for name, (a, b, c), n in zip(ids, classes.shown(probabilities, top_k), used.tolist(), strict=True)
    ]
    texts = [text[a:b] for a, b in zip([0, *ends], ends, strict=False)]
    assert orjson.dumps(list(map(orjson.loads, texts))) == orjson.dumps(expected)
    assert winners == probabilities.argmax(1).tolist()


def test_neighbors_that_collide_are_left_to_the_general_path():
    rows = np.arange(100_000)
    crowded = np.argsort(rows * 0x9E3779B1 % 2**32)[:1000]
    found, spans = np.concatenate([crowded, rows]), np.empty((2, 2), np.int64)
    kept = distinct_neighbors(found, np.array([0, 1000, len(found)]), np.ones(2, int), np.full(2, -1), spans)
    assert spans[0, 1] == -1
    assert kept[slice(*spans[1])].tolist() == rows.tolist()
