"""Compares what queries expect with what the manuals used to say and say now."""

import json
from collections.abc import Iterator
from functools import cached_property

from django.db import transaction
from django.db.models import Count, Max, Sum

from evals.models import Query
from evals.queries.spec import Status, digest
from knowledge.documents import changes
from knowledge.models import Chunk, Document
from sampling.locating import Fact, Place, Shelf, expectations
from sampling.models import StaleCheck, StaleFact
from sampling.stale.settling import release_settled
from sampling.stale.values import with_new_value
from sampling.statements import statements, states
from tenants import work
from tenants.models import Namespace
from tenants.scoping import across_namespaces, within

# The same value still counts where it fits the question this nearly as well as it used to.
AS_FITTING = 0.75


def flag_due() -> None:
    with across_namespaces():
        revised = set(Chunk.objects.filter(is_current=False).values_list("namespace", flat=True).order_by().distinct())
    for namespace in Namespace.objects.filter(pk__in=revised):
        if not work.stopping():
            with within(namespace):
                flag_stale(namespace)


def flag_stale(namespace: Namespace) -> None:
    """Bring the namespace's flags up to date. It does nothing if no document or query has changed since last time."""
    for _ in flag_in_steps(namespace):
        pass


def flag_in_steps(namespace: Namespace) -> Iterator[None]:
    """As `flag_stale`, with a pause after each query."""
    state = _state()
    if StaleCheck.objects.filter(**state).exists():
        return
    manuals, found = _Manuals(), dict[tuple[object, ...], StaleFact]()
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


def _state() -> dict[str, str]:
    documents = list(Document.objects.values_list("pk", "current"))
    return {"documents": digest(documents), "queries": digest(Query.objects.aggregate(Count("pk"), Sum("version")))}


def _key(flag: StaleFact) -> tuple[object, ...]:
    return flag.query_id, json.dumps(flag.expects), flag.old.digest


class _Manuals:
    def __init__(self) -> None:
        gone = Chunk.objects.exclude(digest__in=Chunk.objects.filter(is_current=True).values("digest"))
        latest = gone.order_by().values("digest").annotate(last=Max("pk")).values("last")
        self.before = Shelf(list(Chunk.objects.filter(pk__in=latest).order_by("-pk")))
        self._successors: dict[int, dict[int, Chunk]] = {}

    @cached_property
    def now(self) -> Shelf:
        return Shelf(list(Chunk.objects.filter(is_current=True)))

    def stale(self, query: Query) -> Iterator[StaleFact]:
        for field, fact in expectations(query.spec):
            if old := self._lost(query.text, fact):
                new = self._successor(old.chunk)
                yield StaleFact(
                    namespace_id=query.namespace_id,
                    query=query,
                    expects={field: [fact]},
                    old=old.chunk,
                    new=new,
                    new_fact=with_new_value(fact, query.text, old, new) if new else "",
                )

    def _lost(self, question: str, fact: Fact) -> Place | None:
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
            pairs = changes.between(old.revision, current).edited if current else []
            self._successors[old.revision_id] = {before.pk: after for before, after in pairs}
        return self._successors[old.revision_id].get(old.pk)
