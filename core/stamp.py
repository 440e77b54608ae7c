"""Which live writes a set of tables or a bundle already includes."""

from typing import Self

from pydantic import BaseModel

from .errors import InputError, brief

STAMP_COLUMN = "onehop_stamp"


class Stamp(BaseModel, frozen=True):
    """Writes up to `graph_version` of the update log whose id is `log`."""

    log: str
    graph_version: int

    @classmethod
    def parse(cls, text: str) -> Self:
        log, _, version = text.partition(":")
        if not version.isdecimal():
            raise InputError(
                f"{STAMP_COLUMN}: found {brief(text)}, expected LOG:VERSION as `onehop export` writes it"
            )
        return cls(log=log, graph_version=int(version))

    def __str__(self) -> str:
        return f"{self.log}:{self.graph_version}"
