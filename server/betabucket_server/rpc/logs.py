"""Structured logs: a line for each record, in which no text can pass for another field or line."""

import json
import logging
import re
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_PLAIN = re.compile(r"[\w.:/+\[\]-]+", re.ASCII)


class Formatter(logging.Formatter):
    """JSON, or logfmt. What a record was given as `extra` becomes fields."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in _STANDARD},
        }
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields, default=str)
        return " ".join(f"{key}={_quoted(str(value))}" for key, value in fields.items())


def _quoted(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text)


def log_to_standard_error(level: str, as_json: bool) -> None:
    """Libraries are heard from only when they warn: numba alone would bury a debug log."""
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json))
    handler.setLevel(level.upper())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("betabucket_server").setLevel(level.upper())
    logging.captureWarnings(True)
