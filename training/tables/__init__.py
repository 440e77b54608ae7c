"""Users' tables, in and out. Nothing here imports torch."""

from .loading import Source
from .options import TableOptions
from .reader import read_tables

__all__ = ["Source", "TableOptions", "read_tables"]
