import numpy as np
import pytest
from communities import communities
from hypothesis import given, settings
from hypothesis import strategies as st

from onehop.core.errors import InputError
from onehop.training import Split
from onehop.training.split import make_split


@settings(max_examples=40)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.booleans(), st.integers(0, 9))
def test_every_label_is_used_once_and_every_class_trains(sizes, calibrate, seed):
    graph = communities([3, *sizes])
    split = make_split(graph, seed, calibrate)
    split.check(graph.labels)
    used = np.concatenate([split.train, split.validation, split.calibration, split.test])
    assert sorted(used) == list(range(len(graph.labels)))
    assert len(set(graph.labels[split.train])) == len(graph.classes)


def test_a_rare_class_reaches_every_part_and_each_is_partly_hidden():
    graph = communities([1000, 5])
    split = make_split(graph, 0, True)
    for part in (split.validation, split.calibration, split.test):
        assert 1 in graph.labels[part]
        assert 0.3 < np.isin(part, split.hidden).mean() <= 0.5


def test_all_methods_are_tested_on_the_same_nodes():
    calibrated, plain = (make_split(communities(), 0, calibrate) for calibrate in (True, False))
    assert calibrated.test.tolist() == plain.test.tolist()
    assert sorted([*calibrated.train, *calibrated.calibration]) == plain.train.tolist()


@pytest.mark.parametrize(("pattern", "held_out_from"), [([0, 1, 2, -1], 1), ([0, 2], 0)])
def test_a_users_roles_are_kept(pattern, held_out_from):
    roles = np.resize(pattern, 300)
    split = make_split(communities(roles=roles), 0, True)
    assert split.test.tolist() == np.flatnonzero(roles == 2).tolist()
    assert set(roles[split.train]) == {0}
    assert set(roles[split.validation]) == set(roles[split.calibration]) == {held_out_from}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"test": np.array([0, 3])}, "in two parts"),
        ({"test": np.array([4])}, "labelled nodes only"),
        ({"test": np.array([9])}, "from 0 to 4"),
        ({"test": np.ones(5, bool)}, "row numbers"),
        ({"hidden": np.array([0])}, "cannot be hidden"),
        ({"train": np.array([0])}, "two classes"),
        ({"test": np.array([], int)}, "too few"),
    ],
)
def test_an_unsound_split_is_refused(change, message):
    parts = {"train": np.array([0, 1]), "validation": np.array([2]), "test": np.array([3])}
    with pytest.raises(InputError, match=message):
        Split(**parts | change).check(np.array([0, 1, 0, 1, -1]))
