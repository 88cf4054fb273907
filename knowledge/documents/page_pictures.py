"""Pictures of a stored PDF's pages, drawn when a person looks at them."""

import threading
from functools import partial

from core.errors import Refused
from knowledge.documents import child_process, files, rendering
from knowledge.documents.blocks import Unreadable
from knowledge.documents.child_process import Limits, Stopped
from knowledge.models import DocumentRevision

LIMITS = Limits(seconds=15, megabytes=1024)
# For each namespace and web process, so that one tenant's slow pages don't take every thread.
AT_ONCE = 2
WAIT_S = 2.0
_turns: dict[int, threading.Semaphore] = {}


class Busy(Exception):
    """Other pages of this namespace are being drawn."""


def has_pictures(revision: DocumentRevision) -> bool:
    return revision.filename.lower().endswith(".pdf")


def page_picture(revision: DocumentRevision, number: int) -> bytes:
    """A JPEG. Raises `Refused` if the page can't be drawn."""
    turn = _turns.setdefault(revision.namespace_id, threading.Semaphore(AT_ONCE))
    if not turn.acquire(timeout=WAIT_S):
        raise Busy
    try:
        source = revision.source
        arguments = {"size": source.size, "number": number}
        return child_process.call(rendering.render, arguments, limits=LIMITS, answer=partial(files.read_range, source))
    except Unreadable as error:
        raise Refused(f"Page {number} {error}.") from error
    except Stopped as error:
        raise Refused(f"Page {number} can't be drawn: the renderer {error}.") from error
    finally:
        turn.release()
