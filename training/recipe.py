"""From a method's name to a student and its propagation. `auto` is the one that makes choices."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from ..core.errors import InputError
from ..core.propagation import Propagation, with_labels
from .distill import distill, look_up
from .gamma import ValidationHop
from .homophily import homophily
from .methods import METHODS, Distilled, Method
from .task import Task
from .teachers import TEACHERS, TeacherSettings

AUTO = "auto"
_ALIKE = 0.2
"""How far homophily must be on the way from chance to 1."""
_SMALLEST_GAMMA = 0.1
"""With labels as messages, 0 would rule out any class that no neighbor has."""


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
        for key in settings:
            look_up(f"a setting of {method}", key, dict.fromkeys(known))
        chosen = replace(chosen, **settings)
        if teacher is not None and not chosen.needs_teacher:
            raise InputError(f"teacher: {method} learns without one, so leave the teacher out")
        return cls(method, chosen, teacher or "sage", look_up("teacher", teacher or "sage", TEACHERS))

    @property
    def calibrates(self) -> bool:
        return self.name == AUTO

    def fit(self, task: Task, x: Any, seed: int, progress: bool) -> tuple[Distilled, Propagation]:
        """`x` holds the features that `task` was made from."""
        distilled = distill(task, self.method, self.teacher, seed, progress)
        if distilled.head is not None:
            return distilled, Propagation(kind="head", gamma=1)
        if self.name == AUTO:
            return distilled, _choose_labels(task, distilled, x)
        return distilled, Propagation(gamma=distilled.gamma)

    def provenance(self) -> dict[str, Any]:
        taught = {"teacher": self.teacher_name, "teacher_settings": asdict(self.teacher)}
        return {"settings": asdict(self.method)} | (taught if self.method.needs_teacher else {})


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
    margin = -2 * error if observed - by_chance > _ALIKE * (1 - by_chance) else error
    if gamma < 1 and hop.score(labelled, gamma) > hop.score(plain, distilled.gamma) + margin:
        return Propagation(gamma=gamma, labels="replace")
    return Propagation(gamma=distilled.gamma)
