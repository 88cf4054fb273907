"""The demo's manual, ingested as it is or with some words changed."""

from pathlib import Path

import planara_eval
from knowledge.documents.store import ingest

MANUAL = (Path(planara_eval.__file__).parent / "demo" / "manual.md").read_text()


def publish(namespace, changes=None, *, text=MANUAL, doc_id="manual"):
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, new)
    return ingest(namespace=namespace, filename=f"{doc_id}.md", data=text.encode(), actor="ann").revision
