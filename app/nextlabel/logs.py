"""Logs on standard error: one JSON object a line or, in a terminal, plain text."""

import json
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime

context: ContextVar[Mapping[str, object]] = ContextVar("context")  # the current request's or job's id


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **context.get({}),
            **getattr(record, "facts", {}),
        }
        return json.dumps(line | ({"error": self.formatException(record.exc_info)} if record.exc_info else {}))


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = (f"{name}={value}" for name, value in getattr(record, "facts", {}).items())
        return " ".join([self.formatTime(record, "%X"), super().format(record), *facts])


def configure_logging(level: str) -> None:
    """Libraries stay at warnings: below that they log URLs, which can hold secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter() if handler.stream.isatty() else _JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("nextlabel", "nextlabel_workers"):
        logging.getLogger(package).setLevel(level.upper())
