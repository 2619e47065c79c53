"""Log lines: JSON for programs, or text in a terminal."""

import logging
import sys
import traceback
from datetime import UTC, datetime

import msgspec


class JsonOrText(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage().encode(errors="replace").decode().strip(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text may quote a span or a key, so only its place and type are told.
            frames = "".join(traceback.format_tb(error.__traceback__))
            line["exception"] = f"\n{frames}{type(error).__module__}.{type(error).__qualname__}"
        return msgspec.json.encode(line).decode() if self._as_json else " ".join(line.values())


def configure_logs(log_format: str) -> None:
    handler = logging.StreamHandler()
    as_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(JsonOrText(as_json))
    # Libraries stay at warnings: below that they log addresses, which hold users' filters.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("collector", "curation", "spanmill"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.captureWarnings(True)
