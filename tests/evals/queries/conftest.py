import json

import pytest

from evals.queries.formats.base import Notes
from evals.queries.formats.rows import read_rows
from evals.queries.imports import import_queries


def as_bytes(content):
    if isinstance(content, list):
        content = "\n".join(map(json.dumps, content))
    return content.encode() if isinstance(content, str) else content


class Reader:
    """Reads a file with no database, and keeps the notes on it."""

    def __call__(self, content, filename="q.csv"):
        notes = Notes()
        rows = read_rows(as_bytes(content), filename=filename, notes=notes)
        self.notes = "\n".join(notes.lines())
        return [row.spec.as_json() for row in rows]


@pytest.fixture
def read():
    return Reader()


@pytest.fixture
def bring(namespace):
    """Imports text, bytes, or a list of rows as JSON Lines."""

    def run(content, filename="q.jsonl", *, into=namespace, **options):
        return import_queries(namespace=into, data=as_bytes(content), filename=filename, actor="ann", **options)

    return run
