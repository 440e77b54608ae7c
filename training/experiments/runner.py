"""Runs what an experiment still lacks, and writes its tables and plots."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ...core.errors import InputError, brief
from ..datasets import BENCHMARKS, load_dataset
from ..graph import Graph
from . import auto, distillation, graph_mlp, rrgnn
from .graphs import studies
from .graphs.subjects import GraphSubject
from .plan import Experiment
from .results import Results
from .subjects import Subject
from .summary import write_summary
from .trial import Trial

EXPERIMENTS: dict[str, Experiment] = (
    distillation.EXPERIMENTS
    | graph_mlp.EXPERIMENTS
    | rrgnn.EXPERIMENTS
    | auto.EXPERIMENTS
    | studies.EXPERIMENTS
)


def subject_of(dataset: str, graph: Graph | None = None, directed: bool = False) -> Subject:
    """A benchmark by name, an npz file, or a `graph` read from the file `dataset`."""
    known = dataset.lower().replace("_", "-")
    if graph is None and known in BENCHMARKS and not directed and not Path(dataset).is_file():
        return Subject(known, load_dataset(known))
    name = Path(dataset).name
    # Only the benchmark itself may get the settings that were tuned for it.
    return Subject(f"{name} (own)" if name in BENCHMARKS else name, graph or load_dataset(dataset, directed))


def run_experiment(
    experiment: Experiment,
    subjects: Sequence[Subject | GraphSubject],
    folder: Path,
    seeds: int | None = None,
    rows: Sequence[str] = (),
    device: str = "cpu",
    log: Callable[[str], None] = print,
) -> Path:
    """Measure the cells that `folder` has no result for, and return the path of the Markdown summary.

    rows: only the table rows of these names, in any letter case.
    """
    wanted = {row.lower() for row in rows}
    for subject in subjects:
        _check(subject, experiment, wanted)
    folder.mkdir(parents=True, exist_ok=True)
    results = Results(folder)
    for subject in subjects:
        results.graphs[subject.name] = subject.digest
        cells = [cell for cell in experiment.cells(subject.name) if not wanted or cell.row.lower() in wanted]
        for seed in range(experiment.seeds_for(subject.name) if seeds is None else seeds):
            trial = (
                Trial(subject, seed, device) if isinstance(subject, Subject) else subject.trial(seed, device)
            )
            for cell in cells:
                if seed not in results.of(subject.name, cell):
                    figures = cell.measurement(trial)
                    results.add(subject, seed, cell, figures)
                    place = cell.row if cell.x is None else f"{cell.row} at {cell.x:g}"
                    metric = cell.panel.metrics[0]
                    where = f"{subject.name}, seed {seed}, {cell.panel.title}"
                    log(f"{where}: {place}: {metric} {figures[metric]:.4g}")
    return write_summary(experiment, Results(folder), folder)


def _check(subject: Subject | GraphSubject, experiment: Experiment, wanted: set[str]) -> None:
    known = dict.fromkeys(cell.row for cell in experiment.cells(subject.name))
    for row in wanted - {row.lower() for row in known}:
        raise InputError(f"row: found {brief(row)}, expected one of: {'; '.join(known)}")
    if isinstance(subject, GraphSubject):
        subject.check(experiment.task)
        return
    labelled, classes = int((subject.graph.labels >= 0).sum()), len(subject.graph.classes)
    if classes < 2 or labelled < 20 * classes:
        raise InputError(
            f"{subject.name}: found {labelled:,} labelled nodes in {classes} classes, "
            "expected at least two classes and on average 20 nodes in each"
        )
