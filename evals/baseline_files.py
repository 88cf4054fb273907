"""A baseline as a file that is fit to commit, and that another installation can compare with."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from django.db import transaction
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from evals.grading.attempts import Attempt, dump_attempts
from evals.models import Baseline, BaselineFile, Entry, Query, Revision
from evals.queries.spec import Data, Label, QuerySpec, Status, Text, digest, normalise
from evals.reports.data import timestamp
from evals.rules.asking import best_answer
from evals.rules.terms import NONE_PASSED, Outcome
from evals.targets.protocol import Diagnostic, Exchange, Reply, Source
from tenants.errors import Refused, explain
from tenants.models import Namespace
from tenants.structured import decode, parse_json
from tenants.text import storable

Stored = Annotated[str, AfterValidator(storable)]


class FileSource(BaseModel):
    chunk_id: Stored = ""
    document_id: Stored = ""
    title: Stored = ""


class FileState(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    path: Stored | None = None
    check: Stored | None = None
    candidates: tuple[Stored, ...] | None = None
    repair: Stored | None = None
    confidence: float | None = Field(None, allow_inf_nan=False)


class FileTurn(BaseModel):
    sent: Stored
    answer: Stored = ""
    diagnostic: FileState | None = None

    def exchange(self) -> Exchange:
        return Exchange(self.sent, self.answer, Diagnostic(**dict(self.diagnostic)) if self.diagnostic else None)


class FileEntry(BaseModel):
    """Only `passed` is required, so that a file in the barest shape is read too."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Label = ""
    query: Text = ""
    vars: Data = {}
    passed: bool
    outcome: Outcome | None = None
    confidence: float | None = Field(None, allow_inf_nan=False)
    # Sentences of the first answer that no source supports, where that was measured.
    unsupported: int | None = Field(None, ge=0, le=10**6)
    answer: Stored = ""
    turns: list[FileTurn] = []
    sources: list[FileSource] = []
    latency_ms: int | None = None
    fingerprint: Label = ""
    grader: Annotated[Stored, Field(max_length=300)] = ""


class _File(BaseModel):
    results: dict[str, FileEntry]


@dataclass(frozen=True)
class Loaded:
    file: BaselineFile
    # Entries that no golden query here matches, and entries whose query has other checks now.
    missing: list[str]
    changed: list[str]


def baseline_text(baseline: Baseline) -> str:
    entries = sorted(baseline.entries.select_related("revision"), key=lambda entry: _order(entry.revision.spec))
    content = {
        "pass_rate": baseline.pass_rate,
        "updated_at": timestamp(baseline.locked_at),
        "total_queries": baseline.total,
        "results": {str(entry.query_id): _written(entry) for entry in entries},
    }
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


@transaction.atomic
def load_baseline_file(*, namespace: Namespace, data: bytes, filename: str, grader: str) -> Loaded:
    """Store the file's entries beside this namespace's golden queries. Its own baseline is left as it is."""
    rows = _parse(data, filename)
    namespace.lock()
    pairs = dict(_match(rows))
    if not pairs:
        raise Refused(
            f"None of the {len(rows)} entries in {filename} is a golden query of {namespace.slug}. "
            "Import the queries first, or check that this is the right file."
        )
    same = {key: revision for key, revision in pairs.items() if rows[key].fingerprint in ("", revision.fingerprint)}
    file, is_new = BaselineFile.objects.get_or_create(
        namespace=namespace,
        digest=digest([data.hex(), grader, sorted(revision.pk for revision in same.values())]),
        defaults={"name": storable(filename), "total": len(rows), "passed": sum(row.passed for row in rows.values())},
    )
    if is_new:
        entries = (_entry(file, rows[key], revision, grader) for key, revision in same.items())
        Entry.objects.bulk_create(entries, batch_size=1000)
    names = {key: row.query or row.id or key for key, row in rows.items()}
    return Loaded(
        file,
        missing=[names[key] for key in rows if key not in pairs],
        changed=[names[key] for key in pairs if key not in same],
    )


def _order(spec: QuerySpec) -> tuple[str, str, str]:
    return spec.id, normalise(spec.query), spec.match_key


def _written(entry: Entry) -> dict[str, Any]:
    spec = entry.revision.spec
    reply = (entry.typical if entry.outcome in NONE_PASSED else best_answer(entry.history)).reply
    row = FileEntry(
        id=spec.id,
        query=spec.query,
        vars=spec.vars,
        passed=entry.outcome == Outcome.PASSED,
        outcome=Outcome(entry.outcome),
        unsupported=entry.unsupported,
        answer=reply.answer,
        turns=[FileTurn.model_validate(turn, from_attributes=True) for turn in reply.turns],
        fingerprint=spec.fingerprint,
        grader=entry.grader,
    )
    # What a later grader would need and no more, since each value that moves is a line in the diff.
    if spec.expected_sources or spec.check_citations:
        row.sources = [FileSource.model_validate(source, from_attributes=True) for source in reply.sources]
    if spec.max_latency_ms:
        row.latency_ms = reply.latency_ms
    return {"passed": row.passed, "confidence": entry.confidence, **row.model_dump(mode="json", exclude_defaults=True)}


def _parse(data: bytes, filename: str) -> dict[str, FileEntry]:
    try:
        return _File.model_validate(parse_json(decode(data, filename=filename), filename=filename)).results
    except ValidationError as error:
        raise Refused(f"{filename} is not a baseline as export_baseline writes it: {explain(error)[:500]}") from None


def _match(rows: dict[str, FileEntry]) -> Iterator[tuple[str, Revision]]:
    """By a query's own id, else by its text, else by the entry's key as either id. A query is matched once at most."""
    golden = Query.objects.filter(status=Status.GOLDEN).defer("content")
    revisions = {revision.query_id: revision for revision in Revision.current().filter(query__in=golden)}
    own_ids = {query.key: query.pk for query in golden if query.key}
    finders = (
        (own_ids, lambda key: rows[key].id),
        ({query.match_key: query.pk for query in golden}, lambda key: _match_key(rows[key])),
        ({str(query.pk): query.pk for query in golden}, str.lower),
        (own_ids, str),
    )
    left = dict(rows)
    for known, name_of in finders:
        for key in list(left):
            if (query_id := known.get(name_of(key))) in revisions:
                del left[key]
                yield key, revisions.pop(query_id)


def _match_key(row: FileEntry) -> str:
    return QuerySpec(query=row.query, vars=row.vars).match_key if row.query else ""


def _entry(file: BaselineFile, row: FileEntry, revision: Revision, grader: str) -> Entry:
    missed = row.outcome if row.outcome in (Outcome.FLAKY, Outcome.UNSURE) else Outcome.FAILED
    sources = tuple(Source(**source.model_dump()) for source in row.sources)
    can_be_regraded = (row.answer or row.turns) and row.grader
    reply = Reply(row.answer, row.confidence, sources, row.latency_ms, turns=tuple(t.exchange() for t in row.turns))
    return Entry(
        namespace_id=file.namespace_id,
        file=file,
        query_id=revision.query_id,
        revision=revision,
        outcome=Outcome.PASSED if row.passed else missed,
        confidence=row.confidence,
        unsupported=row.unsupported,
        log=dump_attempts([Attempt(reply)]),
        grader=row.grader if can_be_regraded else grader,
    )
