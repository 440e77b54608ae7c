"""manifest.json: everything about a bundle that is not an array or a model."""

from typing import Any, Literal

from pydantic import BaseModel

from .calibration import Calibration
from .encoding import FeatureSchema
from .graphs.inputs import GraphSchema
from .propagation import Propagation
from .stamp import Stamp

FORMAT = 1


class FileRecord(BaseModel, frozen=True):
    size: int
    sha256: str


class Manifest(BaseModel, frozen=True):
    """A bundle's name and version are not in here: they are the names of its folders."""

    format: int = FORMAT
    task: Literal["node-classification", "graph-classification", "graph-regression"] = "node-classification"
    method: str
    classes: list[str]
    """Empty for a regression."""
    features: FeatureSchema
    graphs: GraphSchema | None = None
    """How a whole graph becomes the model's inputs. None for a model of nodes."""
    propagation: Propagation = Propagation(gamma=1)
    calibration: Calibration | None = None
    directed: bool = False
    id_column: str = "id"
    label_column: str = "label"
    validation_score: float | None = None
    """0 to 1, higher is better. A server holds back a new version whose score clearly fell."""
    class_shares: list[float] = []
    """Each class's share of the training labels, to compare live predictions with."""
    metrics: dict[str, Any] = {}
    provenance: dict[str, Any] = {}
    """How the model was made: teacher, seed, settings, library versions. No paths."""
    includes: Stamp | None = None
    files: dict[str, FileRecord] = {}
    """Filled in by `write_bundle`."""
