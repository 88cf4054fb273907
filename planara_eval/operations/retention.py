"""Deletes data: old turns, old runs and messages that nothing refers to, or a whole namespace."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, ForeignObjectRel, Model, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from core import timeouts
from core.database import among
from diagnosis.models import Diagnosis, Proposal, Verification
from evals.models import Alert, AlertEvent, Entailments, Night, Result, Run
from evals.notifications import subject_of
from integrations.models import Delivery
from jobs import queue
from jobs.queue import Job
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.sessions import subject_of_flag
from knowledge.tuning import versions
from sampling.models import OpenTrace, Turn
from sampling.traffic.traces import OPEN_FOR
from tenants.models import ApiKey, Namespace, Owned
from tenants.scoping import across_namespaces, within

JOB = Job("retention")

# These rows don't keep an old run or alert from being deleted. A row of any other table does, so a new table is safe.
ONLY_HISTORY = {Result, Alert, AlertEvent, Night, Diagnosis, Proposal, Verification}
BATCH = 20
TURN_BATCH = 2000
# The latest runs are kept at any age, so that a paused namespace still has a history.
RUNS_KEPT = 20
PRUNE_EVERY = timedelta(days=1)


def prune_due() -> None:
    """The job. Old turns always go; other history once a day, and only where PLANARA_RETENTION_DAYS is set."""
    deadline, now = time.monotonic() + queue.SLICE_S, timezone.now()
    days = settings.PLANARA_RETENTION_DAYS
    with across_namespaces():
        OpenTrace.objects.filter(opened_at__lt=now - OPEN_FOR).delete()
        # Asked like this, it is one look in an index for each namespace.
        oldest = Turn.objects.filter(namespace=OuterRef("pk")).order_by("received_at").values("received_at")[:1]
        # The order is random because a slice may end before the last of very many namespaces is reached.
        namespaces = Namespace.objects.alias(oldest_turn=Subquery(oldest)).order_by("?")
        due = [_prune_turns(one) for one in namespaces.filter(oldest_turn__lt=_turns_kept_since())]
        due += [_prune_daily(one, days) for one in namespaces.exclude(pruned_at__gt=now - PRUNE_EVERY)] if days else []
    # A batch of each namespace in turn, so that one's backlog doesn't keep another's old turns from going.
    line = deque(due)
    while line and not queue.stopping() and time.monotonic() < deadline:
        batches = line.popleft()
        with JOB.skipping_if_failed("Pruning"):
            if next(batches, None) is not None:
                line.append(batches)


def prune(*, days: int, dry_run: bool = False) -> Counter[str]:
    """How many rows of each kind went, or would go."""
    each = (chain(_prune_turns(one, dry_run), _prune(one, days, dry_run)) for one in Namespace.objects.all())
    return sum(chain.from_iterable(each), Counter())


def delete_namespace(namespace: Namespace) -> int:
    """Returns how many rows it had. Its members' accounts stay, since they belong to the installation."""
    rows = 0
    # Committed first, so that its keys' requests are refused at once and its jobs stop coming.
    with within(namespace), transaction.atomic():
        Namespace.objects.filter(pk=namespace.pk).update(is_active=False)
        ApiKey.objects.filter(revoked_at=None).update(revoked_at=timezone.now())
    with (
        timeouts.limited(replace(timeouts.current(), statement=0)),
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        # The full lock keeps a run that is going on from adding rows meanwhile.
        Namespace.objects.select_for_update().get(pk=namespace.pk)
        # Django's own cascade would load every row. Keys are checked at the commit, so the order doesn't matter.
        for model in apps.get_models():
            if issubclass(model, Owned):
                table = connection.ops.quote_name(model._meta.db_table)
                cursor.execute(f"DELETE FROM {table} WHERE namespace_id = %s", [namespace.pk])
                rows += cursor.rowcount
        Namespace.objects.filter(pk=namespace.pk).delete()
    versions.remove_files(namespace)
    return rows


def _prune_daily(namespace: Namespace, days: int) -> Iterator[Counter[str]]:
    yield from _prune(namespace, days)
    Namespace.objects.filter(pk=namespace.pk).update(pruned_at=timezone.now())


def _turns_kept_since() -> datetime:
    return timezone.now() - timedelta(days=settings.PLANARA_TURN_RETENTION_DAYS)


def _prune_turns(namespace: Namespace, dry_run: bool = False) -> Iterator[Counter[str]]:
    """Nothing keeps an old turn: it holds what a real person wrote."""
    now = timezone.now()
    with within(namespace):
        old = Turn.objects.filter(received_at__lt=_turns_kept_since())
        if not dry_run:
            OpenTrace.objects.filter(opened_at__lt=now - OPEN_FOR).delete()
    if dry_run:
        yield Counter(turns=old.count())
    while not dry_run and (keys := list(old.values_list("pk", flat=True)[:TURN_BATCH])):
        with within(namespace):
            old.filter(among("pk", keys)).only("pk").delete()
        yield Counter(turns=len(keys))


def _prune(namespace: Namespace, days: int, dry_run: bool = False) -> Iterator[Counter[str]]:
    before = timezone.now() - timedelta(days=days)
    with within(namespace):
        old = [(rows, list(rows.values_list("pk", flat=True))) for rows in _old(before)]
    for rows, keys in old:
        # A run may have 100,000 results, and the namespace is held while they go.
        size = 1 if rows.model is Run else BATCH
        for start in range(0, len(keys), size):
            with within(namespace), transaction.atomic():
                # Filter again under the lock: a baseline may have been locked on one of these runs meanwhile.
                namespace.lock()
                batch = rows.filter(pk__in=keys[start : start + size]).only("pk")
                count = batch.count() if dry_run else batch.delete()[1].get(rows.model._meta.label, 0)
            yield Counter({str(rows.model._meta.verbose_name_plural): count})


def _old(before: datetime) -> list[QuerySet[Any]]:
    recent = Run.objects.filter(state=Run.State.COMPLETE, staging=False).values("pk")[:RUNS_KEPT]
    alerting = Alert.objects.filter(resolved_at=None, run__isnull=False).values("run")
    # Keep the deliveries of open alerts. They record which channels were told, and so must get the resolution.
    unresolved = [subject_of(alert) for alert in Alert.objects.filter(resolved_at=None)]
    unresolved += [subject_of_flag(template) for template in DiagnosticTemplate.objects.exclude(flagged_at=None)]
    kinds: list[QuerySet[Any]] = [
        Run.objects.filter(finished_at__lt=before).exclude(pk__in=recent).exclude(pk__in=alerting),
        Alert.objects.filter(resolved_at__lt=before),
        Entailments.objects.filter(at__lt=before),
        Delivery.objects.filter(finished_at__lt=before).exclude(subject__in=unresolved),
    ]
    return [rows.exclude(_is_referenced(rows.model)) for rows in kinds]


def _is_referenced(model: type[Model]) -> Q:
    """Matches a row that a kept row refers to, directly or through `ONLY_HISTORY` rows."""
    held = Q(pk__in=[])
    for relation in model._meta.get_fields(include_hidden=True):
        if isinstance(relation, ForeignObjectRel) and not relation.many_to_many:
            other = relation.field.model
            referring = other._base_manager.filter(**{relation.field.name: OuterRef("pk")})
            held |= Q(Exists(referring.filter(_is_referenced(other)) if other in ONLY_HISTORY else referring))
    return held
