"""The review queue, and the verdicts that people give in it."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import F, Q, QuerySet

from core.errors import Refused
from core.text import one_line
from evidence import drafts, suites
from evidence.drafts import with_verdicts
from evidence.gate import CaseStatus
from evidence.models import Draft, DraftReview
from facts.highlights import highlight
from tenants import audit

MAX_REASON_CHARS = 5000
UNDECIDED = Q(verdict=None) | Q(verdict=CaseStatus.NEEDS_REVIEW)


def reviewable() -> QuerySet[Draft]:
    """Drafts that passed the mechanical check, unreviewed ones first. Within a case the order is random."""
    sound = with_verdicts(Draft.objects.filter(is_sound=True))
    return sound.order_by(F("verdict").asc(nulls_first=True), "case_id", "pk")


def queue() -> QuerySet[Draft]:
    return reviewable().filter(UNDECIDED)


def history(draft: Draft) -> QuerySet[DraftReview]:
    return DraftReview.objects.filter(Q(draft=draft) | Q(sha256=draft.sha256, criteria_sha256=draft.criteria_sha256))


@transaction.atomic
def review(*, draft: Draft, verdict: CaseStatus, reason: str, read: tuple[str, str], reviewer: str) -> None:
    """`read` is the two digests as they were when the reviewer opened the draft."""
    draft.namespace.lock()
    draft.refresh_from_db()
    if read != (draft.sha256, draft.criteria_sha256):
        raise Refused("The case was edited while you were reading it. Read it again, then give your verdict.")
    if not draft.is_sound:
        raise Refused("This draft fails the mechanical check, which no verdict can overrule.")
    if not reason.strip():
        raise Refused("A verdict needs a reason. Say what you saw.")
    DraftReview.objects.create(
        namespace=draft.namespace,
        draft=draft,
        sha256=draft.sha256,
        criteria_sha256=draft.criteria_sha256,
        verdict=verdict,
        reason=reason,
        reviewer=reviewer,
    )
    suites.log_use([draft.case], actor=reviewer, purpose="Verdict given")
    # Without the reason, which may quote a held-out case.
    summary = f"{draft} of case “{one_line(draft.case.key)}” in “{draft.case.suite}”: {verdict}."
    audit.record(namespace=draft.namespace, actor=reviewer, action="evidence.review", summary=summary)
    drafts.refresh_gates_with([draft.sha256])


def marked(text: str, quotes: Iterable[str]) -> list[tuple[str, bool]]:
    """The pieces join up to the text. A quote is marked where it first stands."""
    spans = {(start, start + len(quote)) for quote in quotes if (start := text.find(quote)) >= 0}
    return highlight(text, [(span, True) for span in spans], unmarked=False)
