"""The default: a teacher and three students, of which the cheapest that is as good as the best is served."""

from dataclasses import dataclass, field, replace

from ..task import GraphTask
from .base import GraphMethod, Model
from .gin import Gin
from .student import Student

_NODE_WIDTH = 32


@dataclass(frozen=True)
class Outcome:
    served: Model
    teacher: Model | None = None
    choices: list[str] = field(default_factory=list)


def _shortened(*models: Model | None) -> list[str]:
    cut = any(model and model.cut for model in models)
    return ["The time budget cut training short; more may give a better model."] * cut


@dataclass(frozen=True)
class Taught:
    """A named method; and its teacher, if it is the student and has one."""

    method: GraphMethod
    teacher: GraphMethod | None = None

    def fit(self, task: GraphTask, seed: int = 0, progress: bool = False) -> Outcome:
        teacher = self.teacher and self.teacher.fit(task, seed, progress=progress)
        served = self.method.fit(task, seed, teacher, progress)
        return Outcome(served, teacher, _shortened(served, teacher))


@dataclass(frozen=True)
class Auto:
    method: Student = field(default_factory=Student)
    teacher: GraphMethod = field(default_factory=lambda: Gin(structure=True))

    def fit(self, task: GraphTask, seed: int = 0, progress: bool = False) -> Outcome:
        """A model is as good as another if the gap in validation loss is within its standard error."""
        teacher, pooled = self.teacher.fit(task, seed, progress=progress), replace(self.method, node_width=0)
        by_node = replace(self.method, node_width=self.method.node_width or _NODE_WIDTH)
        models = {
            "the untaught student": pooled.fit(task, seed, None, progress),
            "the taught student": pooled.fit(task, seed, teacher, progress),
            "the taught student with a layer for each node": by_node.fit(task, seed, teacher, progress),
            f"the teacher, {self.teacher.name}": teacher,
        }
        errors = {name: model.errors(model.batches(task.validation)) for name, model in models.items()}
        losses, names = {name: float(each.mean()) for name, each in errors.items()}, list(models)
        best = min(names, key=losses.__getitem__)

        def as_good(name: str) -> bool:
            gaps = errors[name] - errors[best]
            return bool(gaps.mean() <= gaps.std(correction=0) / len(gaps) ** 0.5)

        chosen = next(filter(as_good, [min(names[:2], key=losses.__getitem__), *names[2:]]))
        reason = "it is the best" if chosen == best else "it is cheaper than the best, and within its noise"
        listing = "; ".join(f"{loss:.3f} for {name}" for name, loss in losses.items())
        choices = [f"Validation loss: {listing}.", f"Serving {chosen}: {reason}."]
        return Outcome(models[chosen], teacher, choices + _shortened(*models.values()))
