"""The review queue, and the verdicts that people give in it."""

from django.db import transaction
from django.db.models import F, Q, QuerySet

from evals.evidence import held_out, standing
from evals.evidence.drafts import with_verdicts
from evals.evidence.gate.report import Verdict
from evals.models.evidence import Comparison, Draft, DraftReview, Trial
from tenants import audit
from tenants.errors import Refused
from tenants.text import one_line

MAX_REASON_CHARS = 5000
UNDECIDED = Q(verdict=None) | Q(verdict=Verdict.NEEDS_REVIEW)


def reviewable() -> QuerySet[Draft]:
    """Those that nobody has looked at come first. Within a case the order is that of random ids."""
    return with_verdicts(Draft.objects.filter(is_sound=True)).order_by(F("verdict").asc(nulls_first=True), "case", "pk")


def queue() -> QuerySet[Draft]:
    return reviewable().filter(UNDECIDED)


def history(draft: Draft) -> QuerySet[DraftReview]:
    return DraftReview.objects.filter(Q(draft=draft) | Q(sha256=draft.sha256, criteria_sha256=draft.criteria_sha256))


@transaction.atomic
def review(*, draft: Draft, verdict: Verdict, reason: str, read: tuple[str, str], reviewer: str) -> None:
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
    held_out.log_use([draft.case], actor=reviewer, purpose="Verdict given")
    # Without the reason, which may quote a held-out case.
    summary = f"{draft} of case “{one_line(draft.case.key)}” in “{draft.case.suite}”: {verdict}."
    audit.record(namespace=draft.namespace, actor=reviewer, action="evidence.review", summary=summary)
    holders = Trial.objects.filter(draft__sha256=draft.sha256).values("comparison")
    standing.refresh(Comparison.objects.filter(pk__in=holders))
