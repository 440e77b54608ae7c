"""The GNNs that can teach, by name, with their default settings."""

from .base import Teacher, TeacherSettings
from .gat import Gat
from .gcn import Gcn
from .sage import Sage

TEACHERS: dict[str, TeacherSettings] = {"sage": Sage(), "gcn": Gcn(), "gat": Gat()}

__all__ = ["TEACHERS", "Teacher", "TeacherSettings"]
