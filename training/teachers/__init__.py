"""The GNNs that can teach, by name, with their default settings."""

from .apart import Apart
from .base import Teacher, TeacherSettings
from .gat import Gat
from .gcn import Gcn
from .grand import Grand
from .rrgnn import Rrgnn
from .sage import Sage

# A class's own defaults are the published ones. These entries add what makes them suit any graph.
TEACHERS: dict[str, TeacherSettings] = {
    "sage": Sage(dropout=0.8, weight_decay=5e-5, prior=0.8, consistency=3, epochs=300),
    "gcn": Gcn(dropout=0.7, weight_decay=5e-5, prior=0.8, consistency=3, epochs=300),
    "gat": Gat(dropout=0.5, weight_decay=5e-5, prior=0.5, epochs=300),
    "rrgnn": Rrgnn(
        dropout=0.6,
        input_dropout=0,
        learning_rate=0.01,
        weight_decay=5e-5,
        prior=0.5,
        epochs=300,
        patience=50,
    ),
    "grand": Grand(),
    "apart": Apart(),
}

__all__ = ["TEACHERS", "Teacher", "TeacherSettings"]
