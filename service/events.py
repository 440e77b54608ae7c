"""Logs: one JSON object a line on standard error, never holding a value from a request."""

import logging
import traceback
from datetime import UTC, datetime
from typing import Any

import orjson


class JSONFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage().strip(),
            **getattr(record, "fields", {}),
            "pid": record.process,
        }
        if record.exc_info and record.exc_info[0]:
            # The exception's own message is left out, as it may quote a request.
            line["exception"] = record.exc_info[0].__name__
            line["stack"] = [
                f"{frame.filename}:{frame.lineno} {frame.name}"
                for frame in traceback.extract_tb(record.exc_info[2])
            ]
        return orjson.dumps(line, default=str).decode()


LOG_CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JSONFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"onehop": {"level": "INFO"}},
}
logger = logging.getLogger("onehop")


def note(event: str, **fields: object) -> None:
    logger.info(event, extra={"fields": fields})


def warn(event: str, **fields: object) -> None:
    logger.warning(event, extra={"fields": fields})
