"""Users' tables, in and out. Nothing here imports torch."""

from .options import TableOptions
from .reader import Source, read_tables

__all__ = ["Source", "TableOptions", "read_tables"]
