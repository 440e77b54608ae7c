"""The snapshot: the writes that still matter out of those trimmed from the log.

JSON Lines. After a header, each line is `[version, entry, born]`: one change as a log entry, under the
version that it was written at, so that any bundle can replay just the part that it lacks.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import orjson

from ..core.entries import Entry
from ..core.errors import OneHopError
from .log import LOG_FORMAT, UpdateLog

Change = tuple[int, Entry, int | None]
"""The last item is the version at which the node or edge first appeared, or None if an export may hold it."""


def write_snapshot(log: UpdateLog, through: int, changes: list[Change]) -> None:
    header = {"format": LOG_FORMAT, "log": log.id, "through": through, "changes": len(changes)}
    lines: Iterable[Any] = chain([header], changes)
    log.save_snapshot(through, (orjson.dumps(line) + b"\n" for line in lines))


def history(log: UpdateLog, after: int) -> Iterator[Change]:
    """Every change past `after`, from the snapshot and then the log. The last one bears the last version."""
    # A snapshot is in place before the log is trimmed, so reading in this order leaves no gap.
    floor, entries = log.read(after)
    reached = after
    if after < floor:
        for change in _read_snapshot(log, floor):
            if change[0] > after:
                reached = change[0]
                yield change
    yield from ((version, orjson.loads(body), version) for version, body in entries if version > reached)


def _read_snapshot(log: UpdateLog, floor: int) -> Iterator[Change]:
    """Ends with an empty change at the snapshot's own version."""
    try:
        lines = log.snapshot()
        header = orjson.loads(next(lines, b""))
        if (header["format"], header["log"]) != (LOG_FORMAT, log.id) or header["through"] < floor:
            raise ValueError("it does not belong with the log beside it")
        count = 0
        for line in lines:
            count += 1
            yield orjson.loads(line)
        if count != header["changes"]:
            raise ValueError(f"found {count} changes, expected {header['changes']}")
    except (OSError, ValueError, KeyError) as error:
        raise OneHopError(
            f"cannot read {log.snapshot_name}: {error}. Restore the whole state from a backup."
        ) from error
    yield header["through"], {}, None
