"""Stale facts: finds expected facts that a manual used to state and no longer does, and lets a person settle them."""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property

from django.db import transaction
from django.db.models import Max

import facts
from core.errors import Refused
from evals import alerts
from evals.domain.spec import Status, alternatives, as_line
from evals.domain.summary import Stale
from evals.models import Query
from evals.queries.store import edit_query
from facts.quantities import agrees
from facts.statements import cells, statements
from jobs import lanes, queue
from jobs.queue import Job
from knowledge.documents.changes import compare_revisions, word_by_word
from knowledge.fact_locations import quantities, states
from knowledge.models import Chunk
from sampling.fact_locations import ChunkIndex, CurrentChunks, Fact, StatementLocation, expectations, namespace_state
from sampling.models import Candidate, StaleCheck, StaleFact
from tenants import audit
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

JOB = Job("stale facts", lanes=2)

# The share of its words that a sentence keeps when only a value in it changes.
SAME_SENTENCE = 0.6

# A fact is not stale if another passage states it, and fits the question at least this share as well.
AS_FITTING = 0.75


def stale_facts(namespace: Namespace) -> list[Stale]:
    """The flags that nobody has settled, as a run reports them. It is called under the lock, so it compares nothing."""
    return [Stale(query_id=flag.query_id, fact=flag.fact, new_fact=flag.new_fact) for flag in StaleFact.open()]


def flag_due() -> None:
    with across_namespaces():
        revised = set(Chunk.objects.filter(is_current=False).values_list("namespace", flat=True).order_by().distinct())
    for namespace in Namespace.objects.filter(pk__in=revised):
        if not queue.stopping() and namespace.pk not in lanes.taken():
            what = f"Looking for stale facts in {namespace.slug}"
            with lanes.busy_with(namespace.pk), within(namespace), JOB.skipping_if_failed(what):
                flag_stale(namespace)


def flag_stale(namespace: Namespace) -> None:
    """Bring the namespace's flags up to date. It does nothing if no document or query has changed since last time."""
    for _ in flag_in_steps(namespace):
        pass


def flag_in_steps(namespace: Namespace) -> Iterator[None]:
    """Does the work of `flag_stale`, and yields after each query so that the caller can pause."""
    state = namespace_state()
    if StaleCheck.objects.filter(**state).exists():
        return
    manuals, found = _ManualChanges(namespace), dict[tuple[object, ...], StaleFact]()
    for query in list(Query.objects.exclude(status=Status.RETIRED)) if manuals.before.chunks else []:
        found |= {_key(flag): flag for flag in manuals.stale(query)}
        yield
    with transaction.atomic():
        namespace.lock()
        for flag in StaleFact.objects.select_related("new", "old"):
            if not (fresh := found.pop(_key(flag), None)):
                flag.delete()
            elif (flag.new_id, flag.new_fact) != (fresh.new_id, fresh.new_fact):
                # A dismissal holds until the manual gives yet another value.
                flag.dismissed_by = flag.dismissed_by if flag.new_fact == fresh.new_fact else ""
                flag.new, flag.new_fact = fresh.new, fresh.new_fact
                flag.save(update_fields=["new", "new_fact", "dismissed_by"])
        StaleFact.objects.bulk_create(found.values())
        StaleCheck.objects.update_or_create(namespace=namespace, defaults=state)
        release_settled()


@transaction.atomic
def take_new_value(*, flag: StaleFact, shown: str, actor: str) -> None:
    """`shown` is the value that the person saw."""
    flag = _still_open(flag)
    if not flag.new_fact or not flag.new or not flag.new.is_current or shown != flag.new_fact:
        raise Refused("The manual doesn't plainly give that value now. Look at the passage again, and edit the query.")
    spec, [field], new = flag.query.spec, flag.expects, facts.read(flag.new_fact)
    expected = [flag.new_fact if as_line(fact) == flag.fact else fact for fact in getattr(spec, field)]
    # The new value may be one that the query forbids as a known wrong answer.
    forbidden = [fact for fact in spec.forbidden_facts if not facts.check_forbidden(fact, new).met]
    note = f"Took the new value from {flag.new.revision}."
    edit_query(
        query=flag.query, spec=spec.changed(**{field: expected}, forbidden_facts=forbidden), actor=actor, note=note
    )
    for candidate in Candidate.objects.filter(query=flag.query):
        candidate.cite(flag.new)
        candidate.save()
    release_settled()


@transaction.atomic
def retire(*, flag: StaleFact, actor: str) -> None:
    query = _still_open(flag).query
    note = f"The manual no longer says “{flag.fact}”."
    edit_query(query=query, spec=query.spec.changed(status=Status.RETIRED), actor=actor, note=note)


@transaction.atomic
def dismiss(*, flag: StaleFact, actor: str) -> None:
    flag = _still_open(flag)
    flag.dismissed_by = actor
    flag.save(update_fields=["dismissed_by"])
    summary = f"“{flag.query}” still expects “{flag.fact}”."
    audit.record(namespace=flag.namespace, actor=actor, action="stale.dismissed", summary=summary)
    release_settled()


def release_settled() -> None:
    alerts.release_settled(still_stale=set(StaleFact.open().values_list("query_id", flat=True)))


def _still_open(flag: StaleFact) -> StaleFact:
    flag.namespace.lock()
    if fresh := StaleFact.open().filter(pk=flag.pk).first():
        return fresh
    raise Refused(f"“{flag.query}” was dealt with meanwhile.")


def _key(flag: StaleFact) -> tuple[object, ...]:
    return flag.query_id, json.dumps(flag.expects), flag.old.digest


class _ManualChanges:
    """Compares the chunks that the manuals have lost with those that they have now."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        gone = Chunk.objects.exclude(digest__in=Chunk.objects.filter(is_current=True).values("digest"))
        latest = gone.order_by().values("digest").annotate(last=Max("pk")).values("last")
        self.before = ChunkIndex(list(Chunk.objects.filter(pk__in=latest).order_by("-pk")))
        self._successors: dict[int, dict[int, Chunk]] = {}

    @cached_property
    def now(self) -> CurrentChunks:
        return CurrentChunks(self._namespace)

    def stale(self, query: Query) -> Iterator[StaleFact]:
        for field, fact in expectations(query.spec):
            if old := self._lost(query.full_question, fact):
                new = self._successor(old.chunk)
                yield StaleFact(
                    namespace_id=query.namespace_id,
                    query=query,
                    expects={field: [fact]},
                    old=old.chunk,
                    new=new,
                    new_fact=_with_new_value(fact, query.full_question, old, new) if new else "",
                )

    def _lost(self, question: str, fact: Fact) -> StatementLocation | None:
        if not (old := self.before.locate(question, fact)):
            return None
        now = self.now.locate(question, fact)
        if now and now.fit >= AS_FITTING * old.fit:
            return None
        # A new heading can make a passage fit the question less, though it says what it said.
        new = self._successor(old.chunk)
        is_kept = new and old.statement.in_context in {statement.in_context for statement in statements(new.text)}
        return None if new and is_kept and states(fact, new.text, question) else old

    def _successor(self, old: Chunk) -> Chunk | None:
        if old.revision_id not in self._successors:
            current = old.document.current
            pairs = compare_revisions(old.revision, current).edited if current else []
            self._successors[old.revision_id] = {before.pk: after for before, after in pairs}
        return self._successors[old.revision_id].get(old.pk)


def _with_new_value(fact: Fact, question: str, old: StatementLocation, new: Chunk) -> str:
    """The fact with the manual's new value. Empty unless the same sentence or row is still there and states it."""
    before = old.statement
    unchanged = {statement.text for statement in statements(old.chunk.text)}
    changed = [statement for statement in statements(new.text) if statement.text not in unchanged]
    if before.header:
        changed = [row for row in changed if cells(row.text)[:1] == cells(before.text)[:1]]
    after = max(changed, key=lambda statement: _likeness(before.text, statement.text), default=None)
    if not after or (not before.header and _likeness(before.text, after.text) < SAME_SENTENCE):
        return ""
    for wording in alternatives(fact):
        for rewritten in _rewritings(wording, before.text, after.text):
            if states(rewritten, after.in_context, question) and not states(rewritten, before.in_context, question):
                return rewritten
    return ""


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old.split(), new.split()).ratio()


def _rewritings(fact: str, old: str, new: str) -> Iterator[str]:
    by_value = fact
    for expected in reversed(quantities(fact)):
        were, are = ([q for q in quantities(text) if q.dimension == expected.dimension] for text in (old, new))
        # The fact may give the value in another unit than the manual does.
        successors = [now for was, now in zip(were, are, strict=False) if agrees(expected, was)]
        if successors and len(were) == len(are):
            by_value = by_value[: expected.span[0]] + new[slice(*successors[0].span)] + by_value[expected.span[1] :]
    yield by_value
    stretches = {was.strip(" .,;:|").lower(): now.strip(" .,;:|") for was, now in word_by_word(old, new) if was != now}
    if swaps := {was: now for was, now in stretches.items() if was and now}:
        pattern = rf"(?<![\w.-])(?:{'|'.join(map(re.escape, swaps))})(?![\w-])"
        yield re.sub(pattern, lambda found: swaps.get(found[0].lower(), found[0]), fact, flags=re.I)
