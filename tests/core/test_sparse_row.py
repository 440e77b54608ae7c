import numpy as np
import pytest
from tiny import save_onnx

from onehop.core.runtime import Network
from onehop.core.sparse_row import SparseRowStudent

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


@pytest.mark.parametrize("widths", [[3], [16, 3], [16, 8, 2]])
def test_it_agrees_with_onnx_runtime(tmp_path, widths):
    path = mlp(tmp_path / "student.onnx", widths)
    x = (random.normal(size=(50, WIDTH)) * (random.random((50, WIDTH)) < 0.03)).astype(np.float32)
    x[0] = 0
    student = SparseRowStudent.read(path, WIDTH)
    assert np.vstack([student(row) for row in x]) == pytest.approx(Network(path)(features=x)["own"], abs=1e-5)


def test_what_it_cannot_do_is_left_to_onnx_runtime(tmp_path):
    assert SparseRowStudent.read(mlp(tmp_path / "tanh.onnx", [16, 3], "Tanh"), WIDTH) is None
    student = SparseRowStudent.read(mlp(tmp_path / "relu.onnx", [16, 3]), WIDTH)
    assert [student(np.ones(WIDTH)), student(np.eye(WIDTH)[0] * 3e38)] == [None, None]
