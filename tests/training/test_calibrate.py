import numpy as np
import pytest

from onehop.core.calibration import temper
from onehop.training.calibrate import fit_calibrator
from onehop.training.report.figures import reliability_of


def drawn(count, seed):
    """Probabilities, and labels that really follow them."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet([0.5] * 4, count)
    return probabilities, (probabilities.cumsum(1) < rng.random((count, 1))).sum(1)


@pytest.mark.parametrize("distortion", [0.4, 3])
def test_the_temperature_undoes_a_distortion_and_sets_cover(distortion):
    probabilities, labels = drawn(10_000, 0)
    calibrator = fit_calibrator(temper(probabilities, distortion), labels)
    assert calibrator.temperature == pytest.approx(1 / distortion, rel=0.05)
    fresh, truths = drawn(10_000, 1)
    fresh = temper(temper(fresh, distortion), calibrator.temperature)
    assert np.mean(fresh[np.arange(10_000), truths] >= calibrator.threshold(0.9)) == pytest.approx(
        0.9, abs=0.015
    )


def test_a_few_right_answers_do_not_make_it_certain():
    calibrator = fit_calibrator(np.tile([0.7, 0.3], (3, 1)), np.zeros(3, int))
    assert 0.7 < calibrator.scores[0] < 0.9


def test_calibration_error_on_paper():
    probabilities = np.array([[1, 0], [0.9, 0.1], [0.35, 0.65], [0.65, 0.35]])
    found = reliability_of(probabilities, np.array([0, 0, 1, 1]), np.ones(4), None)
    assert found.ece == pytest.approx((0.05 + 0.15) / 2)
