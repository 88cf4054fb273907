"""What changed between a query's reference and its failure: the query, the sources, documents, tuning, the target."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property

from django.db.models import Exists, Max, Min, OuterRef, QuerySet

from evals.models import Entry, Result, Run
from evals.rules.asking import best_answer
from evals.rules.terms import NONE_PASSED, Outcome
from evals.targets.protocol import Reply, Source
from knowledge.models import Chunk, Document, DocumentRevision, TuningVersion
from tenants.text import one_line

NAMED = 3


def tuning_version_at(moment: datetime) -> int:
    return TuningVersion.objects.filter(created_at__lte=moment).aggregate(last=Max("number"))["last"] or 0


def began(run: Run) -> datetime:
    return run.started_at or run.created_at


class Before:
    """The query's entry in the baseline or, if it earned its reference or has none, its last pass."""

    def __init__(self, result: Result) -> None:
        self.result, run = result, result.run
        locked = Entry.objects.filter(baseline=run.baseline_id, query=result.query_id) if run.baseline_id else None
        entry = locked.select_related("baseline__run", "revision").first() if locked is not None else None
        self.then: Entry | Result | None = entry
        self.run = entry.baseline.run if entry and entry.baseline else None
        self.since = "Since the baseline"
        if entry is None or entry.outcome in NONE_PASSED:
            passes = Result.objects.filter(query=result.query_id, outcome=Outcome.PASSED, run__staging=False)
            earlier = passes.filter(run__created_at__lt=run.created_at).order_by("-run__created_at")
            if last := earlier.select_related("run", "revision").first():
                self.then, self.run, self.since = last, last.run, "Since it last passed"

    @property
    def passing_reply(self) -> Reply | None:
        """To the same question and checks."""
        if self.then is None or self.then.revision.fingerprint != self.result.revision.fingerprint:
            return None
        attempt = best_answer(self.then.history)
        return attempt.reply if attempt.passed else None

    @cached_property
    def lost_chunks(self) -> QuerySet[Chunk]:
        """Those that the documents had then, and have no longer."""
        if self.run is None:
            return Chunk.objects.none()
        then = DocumentRevision.objects.filter(created_at__lte=began(self.run)).distinct("document_id")
        kept = Chunk.objects.filter(is_current=True, digest=OuterRef("digest"))
        return Chunk.objects.filter(
            ~Exists(kept), is_current=False, revision__in=then.order_by("document_id", "-number")
        )

    def changes(self, documents: Iterable[str]) -> tuple[str, ...]:
        """Of the documents, those named come first."""
        if self.then is None or self.run is None:
            return ()
        found = [*self._query(self.then), *self._sources(self.then), *self._setting(self.run, set(documents))]
        nothing = "the query, its sources, the documents, the tuning and the target's settings are unchanged"
        return tuple(f"{self.since}, {change}." for change in found or [nothing])

    def _query(self, then: Entry | Result) -> Iterator[str]:
        old, new = then.revision, self.result.revision
        if old.fingerprint != new.fingerprint:
            fields = sorted(
                name for name in {*old.content, *new.content} if old.content.get(name) != new.content.get(name)
            )
            yield f"the query was edited ({', '.join(fields)}), last by {new.actor}"

    def _sources(self, then: Entry | Result) -> Iterator[str]:
        before, now = best_answer(then.history).reply, self.result.typical.reply
        if now.error:
            return
        old, new = ({identity(one): one.name or one.text for one in reply.sources} for reply in (before, now))
        gone = [name for key, name in old.items() if key not in new]
        come = [name for key, name in new.items() if key not in old]
        for verb, names in (
            ("no longer returns", [name for name in gone if name not in come]),
            ("newly returns", [name for name in come if name not in gone]),
            ("returns other text under", [name for name in gone if name in come]),
        ):
            if names:
                yield f"the target {verb} {_listed(names)}"

    def _setting(self, then: Run, named: set[str]) -> Iterator[str]:
        start, end = began(then), began(self.result.run)
        made = DocumentRevision.objects.filter(created_at__range=(start, end)).order_by("document__doc_id")
        revised = {
            doc_id: f"{doc_id} was added" if first == 1 else f"{doc_id} went from revision {first - 1} to {last}"
            for doc_id, first, last in made.values_list("document__doc_id").annotate(Min("number"), Max("number"))
        }
        removed = Document.objects.filter(current=None, changed_at__range=(start, end))
        revised |= {doc_id: f"{doc_id} was removed" for doc_id in removed.values_list("doc_id", flat=True)}
        if revised:
            ordered = [revised[doc_id] for doc_id in sorted(revised, key=lambda doc_id: doc_id not in named)]
            more = f", and {len(ordered) - NAMED} more documents changed" if len(ordered) > NAMED else ""
            yield ", ".join(ordered[:NAMED]) + more
        if (old := tuning_version_at(start)) != (new := tuning_version_at(end)):
            yield f"the tuning went from version {old} to {new}"
        if then.target != self.result.run.target:
            yield "the target's settings changed"


def identity(source: Source) -> tuple[object, ...]:
    return (source.chunk_id,) if source.chunk_id else (source.document_id, source.title, source.page, source.text)


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
    return ", ".join(f"“{one_line(name, 80)}”" for name in names[:NAMED]) + more
