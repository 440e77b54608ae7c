"""From a method's name to a student and its propagation. `auto` is the one that makes choices."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ..core.errors import InputError
from ..core.propagation import Propagation, with_labels
from .distill import distill, look_up, train_teacher
from .gamma import ValidationHop
from .homophily import homophily
from .methods import METHODS, Distilled, Method
from .task import Task
from .teachers import TEACHERS, Teacher, TeacherSettings

AUTO = "auto"
_FEW_LABELS = 500
"""On fewer, a teacher now and then loses most of a class, so the better of two is kept."""
_CLEAR_LEAD = 0.05
_UNRELATED, _ALIKE = 0.05, 0.2
"""Points on homophily's way from chance to 1."""
_SMALLEST_GAMMA = 0.1
"""With labels as messages, 0 would rule out any class that no neighbor has."""


@dataclass(frozen=True)
class Fitted:
    distilled: Distilled
    propagation: Propagation
    choices: list[str]
    """What was chosen, a sentence each."""
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    name: str
    method: Method
    teacher_name: str
    teacher: TeacherSettings

    @classmethod
    def of(cls, method: str, teacher: str | None, settings: Mapping[str, Any]) -> Self:
        """`settings` replace fields of the method's own."""
        chosen = look_up("method", method, {AUTO: METHODS["dlpmmr"], **METHODS})
        if not chosen.servable:
            raise InputError(
                f"method: {method} needs more than one hop to answer, so only experiments run it"
            )
        known = [field.name for field in fields(chosen)]
        for key, value in settings.items():
            look_up(f"a setting of {method}", key, dict.fromkeys(known))
            if isinstance(value, int | float) and not 0 <= value < np.inf:
                raise InputError(f"{key}: found {value}, expected a finite number, 0 or more")
        chosen = replace(chosen, **settings)
        if teacher is not None and not chosen.needs_teacher:
            raise InputError(f"teacher: {method} learns without one, so leave the teacher out")
        return cls(method, chosen, teacher or "sage", look_up("teacher", teacher or "sage", TEACHERS))

    @property
    def calibrates(self) -> bool:
        return self.name == AUTO

    def fit(self, task: Task, x: Any, seed: int, progress: bool) -> Fitted:
        """`x` holds the features that `task` was made from."""
        source: TeacherSettings | Teacher = self.teacher
        if self.name == AUTO and len(task.train) < min(_FEW_LABELS, task.size / 5):
            tries = (train_teacher(task, self.teacher, start, progress) for start in (seed, seed + 2**31))
            source = max(tries, key=lambda teacher: teacher.fit.score)
        distilled = distill(task, self.method, source, seed, progress)
        method, teacher, choices = self.method, distilled.teacher, []
        if self.name == AUTO and teacher is not None and teacher.fit.score < distilled.fit.score:
            # Where edges are noise the teacher averages the features away, a rare class's first.
            untaught = replace(method, distillation=0.0, similarity=0.0, mixup=0.0)
            rival = distill(task, untaught, seed=seed, progress=progress)
            if rival.fit.score > min(distilled.fit.score, teacher.fit.score + _CLEAR_LEAD):
                method, distilled = untaught, replace(rival, teacher=teacher)
                choices.append(
                    "On validation the teacher did not help, so the student learnt from labels alone."
                )
        if distilled.head is not None:
            propagation = Propagation(kind="head", gamma=1)
        elif self.name == AUTO:
            propagation = _choose_labels(task, distilled, x)
        else:
            propagation = Propagation(gamma=distilled.gamma)
        taught = {"teacher": self.teacher_name, "teacher_settings": asdict(self.teacher)} if teacher else {}
        return Fitted(
            distilled, propagation, [*choices, _describe(propagation)], {"settings": asdict(method)} | taught
        )


def _choose_labels(task: Task, distilled: Distilled, x: Any) -> Propagation:
    """Labels replace messages if validation nodes do better for it, by more than a standard error.

    The student has already fitted the training labels, so validation understates what a label confirmed
    later will add. Where linked nodes are clearly alike, labels are therefore kept unless they
    do worse by two standard errors.
    """
    hop = ValidationHop(task)
    known = np.full(len(task.nodes), -1)
    known[task.train] = task.train_labels.cpu().numpy()
    plain = distilled.states(x)[1][task.nodes[hop.rows]]
    labelled = with_labels(plain, known[hop.rows], task.classes, "replace")
    gamma = max(hop.choose_gamma(labelled), _SMALLEST_GAMMA)
    before, after = hop.blends(plain, [distilled.gamma])[0], hop.blends(labelled, [gamma])[0]
    error = np.sqrt((before.argmax(1) != after.argmax(1)).sum() + 1) / len(before)
    known[task.validation] = task.validation_labels
    observed, by_chance = homophily(task.checking.adjacency, known) or (0, 0)
    if observed - by_chance <= _UNRELATED * (1 - by_chance):
        return Propagation(gamma=distilled.gamma)  # A gain on validation could only be luck.
    margin = -2 * error if observed - by_chance > _ALIKE * (1 - by_chance) else error
    if gamma < 1 and hop.score(labelled, gamma) > hop.score(plain, distilled.gamma) + margin:
        return Propagation(gamma=gamma, labels="replace")
    return Propagation(gamma=distilled.gamma)


def _describe(propagation: Propagation) -> str:
    if propagation.kind == "head":
        return "A learned head combines each node with its neighbors' mean message."
    if propagation.gamma == 1:
        return "The student answers alone: neighbors get no share (gamma 1)."
    labels = "; a confirmed label replaces its node's message" if propagation.labels == "replace" else ""
    gamma = propagation.gamma
    return f"With gamma {gamma:g}, a node's neighbors get {1 - gamma:.0%} of the say{labels}."
