"""Which graphs train, choose and test."""

from collections import defaultdict

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import KFold, StratifiedKFold

from ...core.errors import InputError
from ...core.graphs.molecules import parse, rdkit
from ..graph import Role
from ..split import Split
from .collection import Collection

FOLDS = 10
_ONE_IN = 7
"""Of so many graphs, one validates and one tests."""


def make_split(data: Collection, seed: int, scaffolds: bool = True) -> tuple[Split, str]:
    """The user's own, or by scaffold for SMILES, or else stratified; and which of these it is, in words."""
    rows, rng = data.labelled, np.random.default_rng(seed)
    if data.roles is not None:
        train, *held = (rows[data.roles[rows] == role] for role in (Role.TRAIN, Role.VALIDATION, Role.TEST))
        how = "as given"
        for at, name in enumerate(("validation", "test")):
            if not len(held[at]):
                held[at], train = _take(train, data.labels, _ONE_IN, rng)
                how += f", with {name} graphs drawn from training"
        return Split(train, *held), how
    how = "at random"
    if scaffolds and data.smiles:
        # The first rows are held out first, which in a sorted file would test one end of the labels alone.
        order = np.random.default_rng(0).permutation(rows) if _sorted(data.labels[rows]) else rows
        if split := scaffold_split(data.smiles, order):
            return split, "by scaffold"
        how += ", since the scaffolds are too few"
    test, rest = _take(rows, data.labels, _ONE_IN, rng)
    validation, train = _take(rest, data.labels, _ONE_IN - 1, rng)
    return Split(train, validation, test), how


def _sorted(labels: np.ndarray) -> bool:
    """Whether like labels stand together: each one's rank correlates with the next's by over a half."""
    ranks = rankdata(labels) - (len(labels) + 1) / 2
    return bool(2 * ranks[1:] @ ranks[:-1] > ranks @ ranks)


def _take(
    rows: np.ndarray, labels: np.ndarray, step: int, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Every `step`th in the order of their labels, and the rest: stratified, for classes and values alike."""
    rows = rng.permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    places = np.arange(len(rows))
    taken = places // step * step + rng.integers(step, size=len(rows) // step + 1)[places // step] == places
    return np.sort(rows[taken]), np.sort(rows[~taken])


def scaffold_split(smiles: list[str], rows: np.ndarray) -> Split | None:
    """OGB's 80/10/10: molecules of one Murcko scaffold stay together, and the rarest scaffolds are held out.

    Among equally rare ones, the first in `rows` are held out first.
    None where too few scaffolds leave the parts far from those sizes.
    """
    scaffold_of, groups = rdkit().Chem.Scaffolds.MurckoScaffold.MurckoScaffoldSmiles, defaultdict(list)
    for row in rows.tolist():
        groups[scaffold_of(mol=parse(smiles[row]), includeChirality=True)].append(row)
    train, validation, test = parts = [], [], []
    for group in sorted(groups.values(), key=len)[::-1]:
        if len(train) + len(group) <= 0.8 * len(rows):
            train += group
        elif len(train) + len(validation) + len(group) <= 0.9 * len(rows):
            validation += group
        else:
            test += group
    if len(train) < 0.6 * len(rows) or min(map(len, parts)) < 0.05 * len(rows):
        return None
    return Split(*map(np.sort, parts))


def fold_split(data: Collection, fold: int) -> Split:
    """Fold i tests, fold i - 1 validates, and the rest train. Past the tenth, the folds are drawn anew."""
    rows, (draw, fold) = data.labelled, divmod(fold, FOLDS)
    folding = (StratifiedKFold if data.classes else KFold)(FOLDS, shuffle=True, random_state=draw)
    folds = [rows[held] for _, held in folding.split(rows, data.labels[rows])]
    validation, test = folds[fold - 1], folds[fold]
    return Split(np.setdiff1d(rows, np.concatenate([validation, test])), validation, test)


def check_split(split: Split, data: Collection) -> None:
    parts = [split.train, split.validation, split.test]
    if not all(isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype.kind in "iu" for part in parts):
        raise InputError("split: expected each part to be a NumPy array of row numbers")
    used = np.concatenate(parts)
    if len(np.intersect1d(used, data.labelled)) < len(used):
        raise InputError("split: expected the row numbers of labelled graphs, and none of them in two parts")
    if not all(map(len, parts)):
        raise InputError(
            f"found {len(parts[0])} training, {len(parts[1])} validation and {len(parts[2])} test graphs, "
            "expected some of each: label at least 14 graphs"
        )
    if len(np.unique(data.labels[split.train])) < 2:
        raise InputError(
            f"found the same label on all {len(split.train):,} training graphs, expected two or more: "
            "label more graphs, or split them another way"
        )
