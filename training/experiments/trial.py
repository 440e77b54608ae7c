"""One graph and one seed. Whatever several measurements need is trained once."""

from dataclasses import dataclass, field, replace

from ..distill import distill, train_teacher
from ..methods import Distilled, Method
from ..task import Task
from ..teachers import Teacher, TeacherSettings
from .subjects import Problem, Setup, Subject


@dataclass(frozen=True)
class Model:
    """A teacher alone, a student of that teacher, or a student that needs none."""

    setup: Setup
    teacher: TeacherSettings | None = None
    method: Method | None = None


@dataclass
class Trial:
    subject: Subject
    seed: int
    device: str = "cpu"
    _tasks: dict[Setup, tuple[Problem, Task]] = field(default_factory=dict)
    _trained: dict[Model, Teacher | Distilled] = field(default_factory=dict)

    def prepared(self, setup: Setup) -> tuple[Problem, Task]:
        if setup not in self._tasks:
            # Noisy copies are large, and experiments finish one protocol and noise level before the next.
            if any((old.protocol, old.noise) != (setup.protocol, setup.noise) for old in self._tasks):
                self._tasks.clear()
                self._trained.clear()
            p = self.subject.problem(setup, self.seed)
            indices = p.split.train, p.split.validation, p.split.hidden
            self._tasks[setup] = (
                p,
                Task(p.x, p.adjacency, p.labels, *indices, self.device, p.classes, p.rescale),
            )
        return self._tasks[setup]

    def trained(self, model: Model) -> Teacher | Distilled:
        if model not in self._trained:
            self._trained[model] = self.train(model)
        return self._trained[model]

    def train(self, model: Model) -> Teacher | Distilled:
        """Afresh, though a student's teacher is shared."""
        task = self.prepared(model.setup)[1]
        if model.method is None:
            assert model.teacher is not None
            return train_teacher(task, model.teacher, self.seed)
        if model.teacher is None or not model.method.needs_teacher:
            return distill(task, model.method, seed=self.seed)
        teacher = self.trained(replace(model, method=None))
        assert isinstance(teacher, Teacher)
        return distill(task, model.method, teacher, self.seed)
