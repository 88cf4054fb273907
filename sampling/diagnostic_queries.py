"""Makes a pending diagnostic query from each path of an approved template."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Window
from django.db.models.functions import RowNumber

from core.errors import Refused
from core.text import counted
from evals.domain.spec import QuerySpec, Scenario, Status, Step, digest, normalise
from evals.models import Query, Revision
from evals.queries.store import SAMPLER, save_queries
from jobs import queue
from jobs.queue import Job
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.tree import Path, Tree, example_telemetry
from sampling.models import Candidate, Origin, SampledTemplate
from tenants.scoping import across_namespaces, within

JOB = Job("template sampling")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TemplateSampleCounts:
    template: DiagnosticTemplate
    paths: int
    added: int
    # Queries that no person had touched, and that were brought up to date or retired.
    updated: int
    # Queries that a person has edited or promoted, and whose path no longer exists.
    outdated: list[Query]

    def __str__(self) -> str:
        added = counted(self.added, "pending query", "pending queries")
        text = f"{self.template}: {counted(self.paths, 'path')}; added {added}."
        if not self.added:
            text += " Each path was given one before."
        if self.updated:
            text += f" Updated or retired {self.updated} that nobody had touched."
        if self.outdated:
            names = ", ".join(query.key or str(query) for query in self.outdated[:10])
            text += f" Review {len(self.outdated)} whose path is gone: {names}."
        return text


def sample_due() -> None:
    with across_namespaces():
        unsampled = DiagnosticTemplate.approved().exclude(sampled__version=F("current")).select_related("namespace")
        # Each namespace's first template, then each one's second, and so on.
        due = list(unsampled.order_by(Window(RowNumber(), partition_by="namespace", order_by="pk")))
    for template in due:
        if queue.stopping():
            return
        with within(template.namespace):
            try:
                with JOB.skipping_if_busy():
                    sample_template(template)
            except Exception:
                # One template must not keep every later one waiting.
                logger.exception("Template %s could not be sampled", template.pk)


def sample_templates() -> Iterator[TemplateSampleCounts]:
    return map(sample_template, DiagnosticTemplate.approved())


@transaction.atomic
def sample_template(template: DiagnosticTemplate) -> TemplateSampleCounts:
    """A query that a person has edited, promoted or retired is left as it is, and never made again."""
    namespace = template.namespace
    namespace.lock()
    if not (current := DiagnosticTemplate.approved().filter(pk=template.pk).first()):
        raise Refused(f"“{template}” is not approved. Approve it, then make its queries.")
    tree = current.tree
    wanted = {_key(tree, path): _spec(tree, path) for path in tree.paths()}
    by_people = Revision.objects.filter(query=OuterRef("query")).exclude(actor=SAMPLER)
    made = Candidate.objects.filter(origin=Origin.TEMPLATE, match_key__startswith=_prefix(tree))
    known = list(made.select_related("query").annotate(is_touched=Exists(by_people)))

    edits, outdated = [], []
    for candidate in known:
        query, spec = candidate.query, wanted.get(candidate.match_key)
        if candidate.is_touched or query.status not in (Status.PENDING, Status.RETIRED):
            outdated += [query] if spec is None and query.status != Status.RETIRED else []
        elif (spec := spec or query.spec.changed(status=Status.RETIRED)) != query.spec:
            edits.append((query, spec))
    save_queries(namespace=namespace, edits=edits, actor=SAMPLER, note=f"Follows {current.version}.")

    # An imported query has the id, but no candidate row.
    imported = set(Query.objects.filter(key__in=[spec.id for spec in wanted.values()]).values_list("key", flat=True))
    seen = {candidate.match_key for candidate in known}
    new = {key: spec for key, spec in wanted.items() if key not in seen and spec.id not in imported}
    queries = save_queries(
        namespace=namespace, edits=[(None, spec) for spec in new.values()], actor=SAMPLER, origin=Origin.TEMPLATE.value
    )
    Candidate.objects.bulk_create(
        Candidate(namespace=namespace, query=query, origin=Origin.TEMPLATE, match_key=key, title=tree.name)
        for key, query in zip(new, queries, strict=True)
    )
    SampledTemplate.objects.update_or_create(
        namespace=namespace, template=current, defaults={"version": current.version}
    )
    return TemplateSampleCounts(current, len(wanted), len(new), len(edits), outdated)


def _prefix(tree: Tree) -> str:
    return digest(tree.name.lower())[:12]


def _key(tree: Tree, path: Path) -> str:
    """The paths of a template share their question, so a candidate is known by its template and its path."""
    return _prefix(tree) + digest([[(step.check, step.finding) for step in path.steps], path.cause])[:20]


def _spec(tree: Tree, path: Path) -> QuerySpec:
    steps = [
        Step(
            check=step.check,
            finding=step.finding,
            # Another node may hold the true cause in another spelling.
            rules_out=tuple(cause for cause in step.rules_out if normalise(cause) != normalise(path.cause)),
        )
        for step in path.steps
    ]
    scenario = Scenario(
        telemetry=dict(example_telemetry(tree.conditions)),
        path=tree.name,
        diagnosis=path.cause,
        repair=path.repair,
        steps=tuple(steps),
    )
    own_id = f"{tree.name[:180]}-{digest(_key(tree, path))[:10]}"
    return QuerySpec(id=own_id, query=tree.symptoms[0], type="diagnostic", status=Status.PENDING, scenario=scenario)
