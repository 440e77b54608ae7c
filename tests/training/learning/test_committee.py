from dataclasses import replace

import numpy as np
import pytest
import torch
from communities import communities
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, WhiteKernel
from tasks import task_of

from onehop.training.distill import train_teacher
from onehop.training.teachers.boosted import Boosted
from onehop.training.teachers.committee import Committee
from onehop.training.teachers.components import Components
from onehop.training.teachers.kernel import Kernel, _likeliest_ridge
from onehop.training.teachers.sign import Sign
from onehop.training.teachers.weighing import likeliest_scale, likeliest_shares
from onehop.training.view import View

GRAPH = communities()
BOTH = Committee(members=(Kernel(), Sign(epochs=10)), shares=(0.5, 0.5))


@pytest.mark.parametrize("settings", [Kernel(), Sign(), BOTH], ids=lambda settings: settings.name)
def test_a_teacher_learns_more_than_the_features_tell(settings):
    task, test = task_of(GRAPH)
    answers = train_teacher(task, settings).probabilities(GRAPH.x, GRAPH.adjacency)
    best_without_edges = (GRAPH.x[test, :3].argmax(1) == GRAPH.labels[test]).mean()
    assert (answers[test].argmax(1) == GRAPH.labels[test]).mean() > best_without_edges + 0.03


@pytest.mark.parametrize(
    "x", [np.zeros((300, 4)), np.ones((300, 1)), GRAPH.x[:, :1]], ids=["0", "1", "one column"]
)
@pytest.mark.parametrize("settings", [BOTH, Boosted()], ids=lambda settings: settings.name)
def test_degenerate_features_give_finite_answers(x, settings):
    graph = replace(GRAPH, x=x.astype(np.float32))
    teacher = train_teacher(task_of(graph)[0], settings)
    assert np.isfinite(teacher.probabilities(graph.x, graph.adjacency)).all()


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_components_are_those_of_pca_up_to_one_scale(form):
    x = GRAPH.x * np.float32([9, 7, 5, 0.1, 0.1, 0.1]) + 20
    view = View(form(x), GRAPH.adjacency, torch.device("cpu"))
    found, expected = Components(view, 3)(view).numpy(), PCA(3).fit_transform(x)
    expected /= np.sqrt(np.square(expected).sum(1).mean())
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=2e-3)


def test_the_ridge_is_a_gaussian_processs_ratio_of_noise_to_signal():
    inputs, labels = GRAPH.x[:60].astype(float) / 4, GRAPH.labels[:60]
    targets = np.eye(3)[labels] - np.eye(3)[labels].mean(0)
    fitted = (
        GaussianProcessRegressor(1.0 * DotProduct(0, "fixed") + WhiteKernel()).fit(inputs, targets).kernel_
    )
    found = _likeliest_ridge(torch.tensor(inputs), torch.tensor(labels).long(), 3)
    assert found == pytest.approx(fitted.k2.noise_level / fitted.k1.k1.constant_value, rel=0.15)


def test_a_teacher_that_is_always_right_is_not_believed_without_limit():
    task, _ = task_of(GRAPH)
    logits = torch.eye(3)[task.validation_labels]
    doubt = 2 / 3 / (len(logits) + 2)
    assert (likeliest_scale(logits, task) * logits).softmax(1).max() == pytest.approx(1 - doubt, abs=1e-3)


def test_shares_move_from_the_expected_towards_the_teacher_that_is_right():
    task, _ = task_of(GRAPH)
    right = 3 * torch.eye(3)[task.validation_labels]
    wrong, good = likeliest_shares(torch.stack([right.roll(1, 1), right]), np.array([1.0, 0.0]), task)
    assert good > 0.5 > wrong


def test_a_committee_says_when_a_member_ran_out_of_time():
    task, _ = task_of(GRAPH)
    assert [train_teacher(task, replace(BOTH, seconds=seconds)).cut for seconds in (1e-6, 0)] == [True, False]


def test_a_committee_leaves_out_a_member_with_no_share():
    idle = Committee(members=(Sign(epochs=1, learning_rate=0), Kernel()), shares=(0, 1))
    assert train_teacher(task_of(GRAPH)[0], idle).settings.name == "kernel"
