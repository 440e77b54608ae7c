import numpy as np
import pytest
import torch
from communities import QUICK, communities
from torch import nn

from onehop.core.errors import BundleError
from onehop.core.runtime import Network
from onehop.training import train
from onehop.training.export import export_student
from onehop.training.inputs import Inputs
from onehop.training.layers import Mlp
from onehop.training.loop import Fit, seeded
from onehop.training.methods import METHODS, Distilled
from onehop.training.methods.base import SoftmaxStudent
from onehop.training.methods.mlp import PlainMlp


class Head(nn.Module):
    def forward(self, own, mean, degree):
        return (own + mean * degree.log1p()).softmax(1)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Heavy-tailed raw features, frozen inputs and a head."""
    graph, folder = communities(x=np.exp(3 * communities().x)), tmp_path_factory.mktemp("export")
    inputs, frozen = Inputs.of(graph, np.zeros(300, bool)), communities().x[:, :2]
    with seeded(0):
        student = SoftmaxStudent(Mlp(inputs.x.shape[1] + 2, 8, 3, 0.5)).eval()
    distilled = Distilled(student=student, fit=Fit(0, 0, 0), frozen=frozen, head=Head())
    export_student(folder, distilled, graph, inputs)
    return folder, np.hstack([graph.x, frozen]), distilled.states(inputs.x)[0]


@pytest.mark.parametrize("batch", [1, 2, 7, 4096])
def test_any_batch_of_raw_rows_gives_torchs_numbers(exported, batch):
    folder, raw, expected = exported
    rows = np.arange(batch) % len(raw)
    own = Network(folder / "student.onnx")(features=raw[rows])["own"]
    np.testing.assert_allclose(own, expected[rows], atol=1e-5)
    given = {"own": own, "mean": own, "degree": np.ones((batch, 1), np.float32)}
    combined = Network(folder / "combine.onnx")(**given)["probabilities"]
    np.testing.assert_allclose(combined, Head()(*map(torch.tensor, given.values())), atol=1e-5)


def test_there_are_no_side_files_and_no_source_paths(exported):
    files = sorted(exported[0].iterdir())
    assert [file.name for file in files] == ["combine.onnx", "student.onnx"]
    assert not any(b".py" in file.read_bytes() for file in files)


class Drifting(SoftmaxStudent):
    def forward(self, features):
        own, message = super().forward(features)
        return own + 1e-4 * torch.compiler.is_exporting(), message


class DriftingMlp(PlainMlp):
    def fit(self, task, teacher, title=None):
        return Distilled(student=Drifting(Mlp(6, 8, 3, 0)).eval(), fit=Fit(0, 0, 0))


def test_nothing_is_published_on_a_mismatch(tmp_path, monkeypatch):
    monkeypatch.setitem(METHODS, "drifting", DriftingMlp())
    with pytest.raises(BundleError, match="differs from torch"):
        train(communities(), models=tmp_path, method="drifting", settings=QUICK)
    assert not list(tmp_path.iterdir())
