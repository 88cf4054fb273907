"""The logging settings: plain lines for people, or one JSON object a line for a log collector."""

import logging
from typing import Any

from django_scopes import get_scope

FORMATS = {
    "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
    "json": {
        "()": "pythonjsonlogger.json.JsonFormatter",
        "fmt": ["levelname", "name", "message", "process"],
        "rename_fields": {"levelname": "level", "name": "logger"},
        "timestamp": "time",
    },
}
# At INFO these write whole URLs, which may hold secrets, or a line for every task.
QUIET = ("aiohttp", "axes", "django-q", "gunicorn.access", "httpx", "httpx2", "openai")


def logging_settings(*, form: str, level: str) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {form: FORMATS[form]},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": form, "filters": [_prepared]}},
        "loggers": {name: {"level": "WARNING", "propagate": True} for name in (*QUIET, "gunicorn.error")},
        "root": {"handlers": ["stderr"], "level": level.upper()},
    }


def _prepared(record: logging.LogRecord) -> bool:
    if namespace := get_scope().get("namespace"):
        record.namespace = namespace.slug
    # Django attaches the request, which prints with its query string, and so with an invitation's token.
    vars(record).pop("request", None)
    # A refusal is no fault of ours, and a traceback would make it look like one.
    if getattr(record, "status_code", 500) < 500:
        record.exc_info = record.exc_text = None
    return True
