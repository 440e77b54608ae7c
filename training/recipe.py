"""From a method's name and options to a trained student and its propagation."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from ..core.errors import InputError, brief
from ..core.propagation import Propagation
from .distill import distill, look_up
from .methods import METHODS, Distilled, Method
from .methods.auto import Auto
from .task import Task
from .teachers import TEACHERS, TeacherSettings

AUTO = "auto"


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
    teacher: TeacherSettings

    @classmethod
    def of(
        cls,
        method: str,
        teacher: str | None,
        settings: Mapping[str, Any],
        seconds: float | None,
        batches: bool | None = None,
    ) -> Self:
        """`settings` replace fields of the method's own or, under `auto`, of its students'."""
        chosen = look_up("method", method, {AUTO: Auto(), **METHODS})
        if not chosen.servable:
            raise InputError(
                f"method: {method} needs more than one hop to answer, so only experiments run it"
            )
        if seconds is not None and not (isinstance(seconds, int | float) and 0 < seconds < math.inf):
            raise InputError(f"time budget: found {brief(seconds)}, expected a positive number of seconds")
        taught = look_up("teacher", teacher or "sage", TEACHERS)
        if isinstance(chosen, Auto):
            students = {"pupil": chosen.pupil, "dlpmmr": chosen.dlpmmr, "hop": chosen.hop}
            changed = dict(zip(students, _changed(method, settings, *students.values()), strict=True))
            options = {
                "teacher": taught if teacher else None,
                "batches": batches,
                "seconds": seconds or chosen.seconds,
            }
            return cls(method, replace(chosen, **changed, **options), taught)
        if batches is not None:
            raise InputError(f"batches: only auto has this choice, so leave it out with {method}")
        (chosen,) = _changed(method, settings, chosen)
        if teacher is not None and not chosen.needs_teacher:
            raise InputError(f"teacher: {method} learns without one, so leave the teacher out")
        if seconds:
            each = seconds / (1 + chosen.needs_teacher)
            chosen, taught = replace(chosen, seconds=each), replace(taught, seconds=each)
        return cls(method, chosen, taught)

    @property
    def calibrates(self) -> bool:
        return self.name == AUTO

    def fit(self, task: Task, seed: int, progress: bool) -> Fitted:
        distilled = distill(task, self.method, self.teacher, seed, progress)
        kind = "blend" if distilled.head is None else "head"
        propagation = Propagation(kind=kind, gamma=distilled.gamma, labels=distilled.labels)
        provenance: dict[str, Any] = {"settings": asdict(self.method)}
        if distilled.teacher is not None:
            settings = distilled.teacher.settings
            provenance |= {"teacher": settings.name, "teacher_settings": asdict(settings)}
        return Fitted(distilled, propagation, [*distilled.choices, _describe(propagation)], provenance)


def _changed(name: str, settings: Mapping[str, Any], *methods: Method) -> list[Method]:
    """Each method with those of `settings` that it has."""
    known = [{field.name for field in fields(method)} for method in methods]
    for key, value in settings.items():
        look_up(f"a setting of {name}", key, dict.fromkeys(sorted(set().union(*known))))
        if isinstance(value, int | float) and not 0 <= value < math.inf:
            raise InputError(f"{key}: found {value}, expected a finite number, 0 or more")
    return [
        replace(method, **{key: value for key, value in settings.items() if key in keys})
        for method, keys in zip(methods, known, strict=True)
    ]


def _describe(propagation: Propagation) -> str:
    if propagation.kind == "head":
        labels = " and confirmed labels" if propagation.labels == "append" else ""
        return f"A learned head combines each node with its neighbors' mean message{labels}."
    if propagation.gamma == 1:
        return "The student answers alone: neighbors get no share (gamma 1)."
    labels = "; a confirmed label replaces its node's message" if propagation.labels == "replace" else ""
    gamma = propagation.gamma
    return f"With gamma {gamma:g}, a node's neighbors get {1 - gamma:.0%} of the say{labels}."
