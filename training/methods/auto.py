"""The default recipe: a committee of teachers, two forms of propagation, and choices on validation nodes.

Each choice has a favourite, which the other side must beat by a margin in standard errors. With few labels
the margin is wide, since validation is then mostly noise.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from sklearn.metrics import roc_auc_score

from .. import ranks
from ..batches import steps_for
from ..gamma import ValidationHop
from ..homophily import homophily
from ..loop import Schedule
from ..scoring import selection_score
from ..task import Task
from ..teachers import Teacher, TeacherSettings
from ..teachers.apart import Apart
from ..teachers.boosted import Boosted
from ..teachers.committee import Committee
from ..teachers.grand import Grand
from ..teachers.kernel import Far, Kernel, Near
from ..teachers.sign import Sign
from .base import Distilled, Method
from .dlpmmr import Dlpmmr
from .hop import Hop
from .student import Student

S = TypeVar("S", bound=Schedule)
_FEW_LABELS_A_CLASS = 50
_LARGE_NODES, _LARGE_ENTRIES = 50_000, 4_000_000
"""Past either, of nodes or of the adjacency's entries, training is in mini-batches."""
_KERNEL_LABELS = 50_000
"""Past this the kernels have nothing to add, and their many hops are the dearest part of training."""
_TREE_WORK = 200_000
"""Training labels times classes. Each round grows a tree for each class, so past this they take too long."""
_ALIKE = 0.2
"""How far homophily must be on the way from chance to 1."""
GAMMA = 0.55
"""The usual one. Its teachers have smoothed already, so a node keeps the larger say."""
_SMALLEST_GAMMA = 0.1
"""With labels as messages, 0 would rule out any class that no neighbor has."""


@dataclass(frozen=True)
class _Entrant:
    title: str
    answers: np.ndarray
    """Probabilities for the validation nodes."""
    merit: float

    def lead(self, other: "_Entrant") -> float:
        """In standard errors, which grow with the number of nodes on which the two disagree."""
        disagreements = (self.answers.argmax(1) != other.answers.argmax(1)).sum()
        return (self.merit - other.merit) * len(self.answers) / np.sqrt(disagreements + 1)

    def __str__(self) -> str:
        return f"{self.title} ({self.merit:.3f})"


@dataclass(frozen=True, kw_only=True)
class Pupil(Student):
    """The blend's student: a fixed schedule, and little but the teacher to go by."""

    learning_rate: float = 0.01
    weight_decay: float = 1e-4
    prior: float = 0.0
    epochs: int = 50
    keep_last: bool = True
    averaging: float = 0.8
    dropout: float = 0.2
    input_dropout: float = 0.3
    labels: float = 0.1
    distillation: float = 1.0
    mixup: float = 0.3


@dataclass(frozen=True, kw_only=True)
class Auto(Method):
    seconds: float = 1200
    """For all the networks together."""
    batches: bool | None = None
    """Whether every network trains in mini-batches. None: on a large graph, and in several processes."""
    teacher: TeacherSettings | None = None
    """In place of the committee."""
    pupil: Method = field(default_factory=Pupil)
    dlpmmr: Method = field(default_factory=Dlpmmr)
    """The blend's student in mini-batches with many labels: it can stop early, as a large graph needs."""
    hop: Hop = field(default_factory=Hop)

    @property
    def needs_teacher(self) -> bool:
        """It trains its own."""
        return False

    def fit(self, task: Task, teacher: Teacher | None, title: str | None = None) -> Distilled:
        run = _Run(task, self.seconds, title is not None)
        large = task.fitting.size > _LARGE_NODES or task.fitting.adjacency.nnz > _LARGE_ENTRIES
        batches = large or ranks.count() > 1 if self.batches is None else self.batches
        if batches:
            run.choices.append("Training was in mini-batches.")
        teacher = run.train_teacher(self.teacher or committee(task, batches))
        hop = _by_structure(self.hop, run.few_labels or batches) if task.featureless else self.hop
        students = [
            self.dlpmmr if batches and not run.few_labels else self.pupil,
            hop.in_batches() if batches else hop,
        ]
        if large and batches and not run.few_labels:
            students = [_shortened(student, task) for student in students]
        blend, head = zip(("a blend", "a learned head"), students, strict=True)
        smooth = _smooths(teacher.settings)
        if task.featureless:  # A blend knows nothing of a new node, not even its degree.
            student = run.choose_student(teacher, [head, blend], 0.5)
        elif smooth and run.few_labels:
            run.choices.append("With so few labels, a blend is safer than a learned head.")
            student = run.choose_student(teacher, [blend], 0)
        elif smooth or run.alike:  # A blend is faster, and easier to explain.
            student = run.choose_student(teacher, [blend, head], 1.5)
        else:
            student = run.choose_student(teacher, [head, blend], 0.5)
        return replace(student, teacher=teacher, choices=(*run.choices, *run.shortened()))


def committee(task: Task, batches: bool) -> Committee:
    """With few labels, a teacher that doesn't smooth along edges has to earn its share."""
    few = _few_labels(task)
    members: list[TeacherSettings] = [Near(), Far()] if len(task.train) <= _KERNEL_LABELS else []
    members += [Sign()] if batches else [Grand(), Sign()] if few else [Grand(), Sign(), Apart()]
    if not few and not batches and len(task.train) * task.classes <= _TREE_WORK:
        members.append(Boosted())
    expected = np.array([not few or _smooths(member) for member in members]) + 1e-9
    return Committee(members=tuple(members), shares=tuple((expected / expected.sum()).tolist()))


def _few_labels(task: Task) -> bool:
    return len(task.train) < _FEW_LABELS_A_CLASS * task.classes


def _smooths(teacher: TeacherSettings) -> bool:
    """Whether it mostly takes a node to be like its neighbors."""
    if not isinstance(teacher, Committee):
        return isinstance(teacher, Grand | Kernel)
    return sum(s for member, s in zip(teacher.members, teacher.shares, strict=True) if _smooths(member)) > 0.5


def _by_structure(hop: Hop, stops_early: bool) -> Hop:
    """For a graph with no features, where a new node has its degree to go by, which thinning would falsify.

    A head learns that slowly, and the teachers, which never hear the neighbors' labels, hold it back.
    """
    hop = replace(hop, thinning=0)
    return hop if stops_early else replace(hop, keep_last=True, distillation=0.3 * hop.distillation)


def _shortened(method: Method, task: Task) -> Method:
    """On a large graph an epoch has many more steps, and validation far less noise to wait out."""
    epochs = max(30, 2000 // steps_for(task.fitting.size, 512, task))
    return replace(method, epochs=min(method.epochs, epochs), patience=min(method.patience, 8))


class _Run:
    def __init__(self, task: Task, seconds: float, progress: bool) -> None:
        self.task, self.progress = task, progress
        self.choices: list[str] = []
        self.few_labels = _few_labels(task)
        known = np.full(len(task.nodes), -1)
        known[task.train], known[task.validation] = task.train_labels.cpu().numpy(), task.validation_labels
        observed, by_chance = homophily(task.checking.adjacency, known) or (0, 0)
        self.alike = observed - by_chance > _ALIKE * (1 - by_chance)
        self._budget, self._end, self._cut = seconds, time.perf_counter() + seconds, False
        self._hop = ValidationHop(task, usual=GAMMA)

    def train_teacher(self, settings: TeacherSettings) -> Teacher:
        timed = self._timed(settings, 0.6)
        teacher = timed.fit(self.task, f"Teacher {settings.name}" if self.progress else None)
        self._note_time(timed, teacher.fit.seconds)
        self._cut |= teacher.cut
        found = teacher.settings
        if isinstance(found, Committee) and len(found.members) > 1:
            shares = (f"{m.name} {share:.0%}" for m, share in zip(found.members, found.shares, strict=True))
            self.choices.append(f"The teachers' shares, weighed on validation: {', '.join(shares)}.")
        elif isinstance(found, Committee):
            self.choices.append(f"The teacher is {found.name}.")
        teacher = replace(teacher, settings=replace(found, seconds=0))
        _ = teacher.lesson  # It is kept, and is all that the students need of what the teacher propagated.
        self.task.fitting.forget()
        return teacher

    def choose_student(
        self, teacher: Teacher, kinds: Sequence[tuple[str, Method]], margin: float
    ) -> Distilled:
        students, entrants = [], []
        for at, (name, kind) in enumerate(kinds):
            timed = self._timed(kind, 1 / (len(kinds) - at))
            student = timed.fit(self.task, teacher, f"Student, {name}" if self.progress else None)
            self._note_time(timed, student.fit.seconds)
            states = student.states(self.task.checking.x[self._hop.rows] / self.task.gain)
            students.append(self._tune_blend(student, states) if student.head is None else student)
            entrants.append(self._entrant(name, self._answers(students[-1], states)))
        return students[self._winner(entrants, margin)]

    def shortened(self) -> list[str]:
        sentence = f"The time budget of {self._budget:g} s cut training short; more may give a better model."
        return [sentence] if self._cut else []

    def _tune_blend(self, student: Distilled, states: tuple[np.ndarray, np.ndarray]) -> Distilled:
        """Choose gamma, and whether confirmed labels replace messages.

        The student has already fitted the training labels, so validation understates what a label confirmed
        later will add. So where linked nodes are clearly alike, labels are kept unless they clearly do harm.
        """
        task, hop = self.task, self._hop
        plain, labelled = (
            replace(student, gamma=hop.choose_gamma(states[0])),
            student.using_labels(task, "replace"),
        )
        messages = labelled.with_labels(states[1], task.nodes[hop.rows])
        labelled = replace(labelled, gamma=max(hop.choose_gamma(messages), _SMALLEST_GAMMA))
        without, using = (self._entrant("", self._answers(each, states)) for each in (plain, labelled))
        return labelled if labelled.gamma < 1 and using.lead(without) > (-1 if self.alike else 1) else plain

    def _answers(self, student: Distilled, states: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        own, messages = states
        messages = student.with_labels(messages, self.task.nodes[self._hop.rows])
        return student.combine(own[self._hop.own], messages, self._hop.edges)

    def _entrant(self, title: str, answers: np.ndarray) -> _Entrant:
        """Two classes are also judged by ROC-AUC, since their users usually set a threshold of their own."""
        labels = self.task.validation_labels
        merit = selection_score(answers, labels)
        if self.task.classes == 2 and labels.min() != labels.max():
            merit = (merit + float(roc_auc_score(labels, answers[:, 1]))) / 2
        return _Entrant(title, answers, merit)

    def _winner(self, entrants: list[_Entrant], margin: float) -> int:
        """The first entrant is the favourite."""
        if len(entrants) == 1:
            return 0
        lead = entrants[1].lead(entrants[0])
        winner = ranks.agreed(int(lead > margin))
        verdict = (
            "scored above"
            if winner or lead < 0
            else "is the safer choice here, and did not score clearly below"
        )
        self.choices.append(
            f"The student: {entrants[winner]} {verdict} {entrants[1 - winner]} on validation."
        )
        return winner

    def _timed(self, settings: S, share: float) -> S:
        return replace(
            settings, seconds=max(1e-9, share * (self._end - time.perf_counter())) if self._budget else 0
        )

    def _note_time(self, schedule: Schedule, seconds: float) -> None:
        self._cut |= schedule.is_over(seconds)
