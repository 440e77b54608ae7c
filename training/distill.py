"""From a task to a trained student."""

from collections.abc import Mapping
from typing import TypeVar

from ..core.errors import InputError, brief
from .loop import seeded
from .methods import METHODS, Distilled, Method
from .task import Task
from .teachers import TEACHERS, Teacher, TeacherSettings

T = TypeVar("T")


def distill(
    task: Task,
    method: str | Method = "dlpmmr",
    teacher: str | TeacherSettings | Teacher = "sage",
    seed: int = 0,
    progress: bool = False,
) -> Distilled:
    """Train a student, and first its teacher if the method needs one. The same seed gives the same student.

    method: a name in `METHODS`, or settings such as `Dlpmmr(mixup=0)`.
    teacher: a name in `TEACHERS`, settings, or a teacher already trained on this task.
    progress: show progress bars, if stderr is a terminal.
    """
    settings = look_up("method", method, METHODS) if isinstance(method, str) else method
    teacher = look_up("teacher", teacher, TEACHERS) if isinstance(teacher, str) else teacher
    if isinstance(teacher, Teacher):
        if teacher.task is not task:
            raise InputError("teacher: found one trained on another task, which may have seen hidden nodes")
        trained = teacher
    else:
        trained = train_teacher(task, teacher, seed, progress) if settings.needs_teacher else None
    with seeded(seed):
        return settings.fit(task, trained, "Training the student" if progress else None)


def train_teacher(
    task: Task, teacher: str | TeacherSettings = "sage", seed: int = 0, progress: bool = False
) -> Teacher:
    """A teacher that several calls of `distill` can share."""
    settings = look_up("teacher", teacher, TEACHERS) if isinstance(teacher, str) else teacher
    with seeded(seed):
        return settings.fit(task, "Training the teacher" if progress else None)


def look_up(what: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise InputError(f"{what}: found {brief(name)}, expected one of {', '.join(table)}")
    return table[name]
