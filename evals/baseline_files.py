"""A baseline as a file that is fit to commit, and that another installation can compare with."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

from django.db import transaction
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from core.errors import Refused, explain
from core.parsing import decode, parse_json
from core.text import storable
from evals.domain.attempts import Attempt, dump_attempts
from evals.domain.conditions import TestedCondition
from evals.domain.outcomes import NONE_PASSED, Outcome, best_answer, graded
from evals.domain.rates import PassRecord, Rate, Rates, dump_rates, load_rates
from evals.domain.replies import Diagnostic, Exchange, Message, Reply, Source
from evals.domain.spec import Data, History, Label, QuerySpec, Status, Text, digest, normalise, title_of
from evals.models import Baseline, BaselineFile, Entry, Query, Revision
from evals.reports.data import timestamp
from evals.scoring.comparison import rates_of_entry
from jobs.models import Task
from jobs.tasks import Work, offer_file, report
from tenants.models import Namespace

Stored = Annotated[str, AfterValidator(storable)]
# Of one query in one run, whatever the rules.
MOST_ANSWERS = 150


class FileSource(BaseModel):
    chunk_id: Stored = ""
    document_id: Stored = ""
    title: Stored = ""
    page: int | None = None
    text: Stored = ""


class FileMessage(BaseModel):
    role: Stored
    content: Stored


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


class FileAnswer(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    answer: Stored = ""
    turns: list[FileTurn] = []
    earlier: list[FileMessage] = []
    sources: list[FileSource] = []
    latency_ms: int | None = None
    # Whether each of the query's conditions held. The reply's JSON is not kept, so they can't be tested again.
    conditions: dict[Stored, bool] = {}
    # How many of the lock's answers were this one.
    times: int = Field(1, ge=1, le=MOST_ANSWERS)


class FileRecord(BaseModel):
    passed: int = Field(ge=0, le=10**6)
    answers: int = Field(ge=0, le=10**6)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.passed > self.answers:
            raise ValueError("more passed than there were answers")
        return self

    @classmethod
    def of(cls, rate: Rate) -> Self:
        return cls(passed=rate.record.passed, answers=rate.record.total)

    @property
    def rate(self) -> Rate:
        return Rate(PassRecord(self.passed, self.answers - self.passed))


class FileRates(FileRecord):
    # Only the checks whose figures differ from the whole answer's.
    checks: dict[Stored, FileRecord] = {}


class _Heading(BaseModel):
    id: Label = ""
    query: Text = ""
    history: History = ()
    vars: Data = {}
    passed: bool
    outcome: Outcome | None = None
    rates: FileRates | None = None
    confidence: float | None = Field(None, allow_inf_nan=False)
    # Sentences of the first answer that no source supports, where that was measured.
    unsupported: int | None = Field(None, ge=0, le=10**6)


class FileEntry(FileAnswer, _Heading):
    """Only `passed` is required, so that a file in the barest shape is read too."""

    # So that another grader can count the rates anew.
    other_answers: list[FileAnswer] = Field([], max_length=MOST_ANSWERS)
    fingerprint: Label = ""
    grader: Annotated[Stored, Field(max_length=300)] = ""


class _File(BaseModel):
    results: dict[str, FileEntry]


@dataclass(frozen=True)
class Loaded:
    file: BaselineFile
    # Entries that no golden query here matches, and entries whose stored answers are of no use after an edit.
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


def file_name(baseline: Baseline) -> str:
    return f"{baseline.namespace.slug}-baseline-{baseline.number}.json"


def _export(task: Task) -> str:
    report("Writing the file")
    baseline = Baseline.objects.get(pk=task.arguments["baseline"])
    return offer_file(task, file_name(baseline), [baseline_text(baseline).encode()])


EXPORT = "baseline.export"
TASKS: dict[str, Work] = {EXPORT: _export}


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
    same = {key: revision for key, revision in pairs.items() if _still_answers(rows[key], revision)}
    file, is_new = BaselineFile.objects.get_or_create(
        namespace=namespace,
        digest=digest([data.hex(), grader, sorted(revision.pk for revision in same.values())]),
        defaults={"name": storable(filename), "total": len(rows), "passed": sum(row.passed for row in rows.values())},
    )
    if is_new:
        entries = (_entry(file, rows[key], revision, grader) for key, revision in same.items())
        Entry.objects.bulk_create(entries, batch_size=1000)
    names = {key: title_of(row.query, row.history) or row.id or key for key, row in rows.items()}
    return Loaded(
        file,
        missing=[names[key] for key in rows if key not in pairs],
        changed=[names[key] for key in pairs if key not in same],
    )


def _order(spec: QuerySpec) -> tuple[str, str, str]:
    return spec.id, normalise(spec.query), spec.match_key


def _still_answers(row: FileEntry, revision: Revision) -> bool:
    """After an edit of the checks, the file's answers are graded again. One of the question ends their use."""
    if row.fingerprint in ("", revision.fingerprint):
        return True
    return bool(row.answer or row.turns) and _match_key(row) == revision.spec.match_key


def _written(entry: Entry) -> dict[str, Any]:
    spec, log = entry.revision.spec, graded(entry.history)
    main = _answer(spec, entry.typical if entry.outcome in NONE_PASSED else best_answer(entry.history))
    answers: list[FileAnswer] = []
    for answer in (given := [_answer(spec, attempt) for attempt in log]):
        if answer != main and answer not in answers:
            answers.append(answer)
    main, *others = (one.model_copy(update={"times": given.count(one) or 1}) for one in (main, *answers))
    rates = rates_of_entry(Outcome(entry.outcome), log) if entry.rates is None else load_rates(entry.rates)
    checks = {name: FileRecord.of(rate) for name, rate in sorted(rates.checks.items())}
    row = FileEntry(
        id=spec.id,
        query=spec.query,
        history=spec.history,
        vars=spec.vars,
        passed=entry.outcome == Outcome.PASSED,
        outcome=Outcome(entry.outcome),
        rates=FileRates(**dict(FileRecord.of(rates.whole)), checks=checks),
        unsupported=entry.unsupported,
        **dict(main),
        other_answers=others,
        fingerprint=spec.fingerprint,
        grader=entry.grader,
    )
    return {"passed": row.passed, "confidence": entry.confidence, **row.model_dump(mode="json", exclude_defaults=True)}


def _answer(spec: QuerySpec, attempt: Attempt) -> FileAnswer:
    reply = attempt.reply
    row = FileAnswer(answer=reply.answer, turns=[FileTurn.model_validate(t, from_attributes=True) for t in reply.turns])
    # What a later grader would need and no more, since each value that moves is a line in the diff.
    if spec.python_checks:
        # A check that read less than it did at the lock could fail the reference, and so unguard the query.
        row.sources = [FileSource.model_validate(source, from_attributes=True) for source in reply.sources]
        row.earlier = [FileMessage.model_validate(message, from_attributes=True) for message in reply.earlier]
    elif spec.expected_sources or spec.check_citations:
        row.sources = [FileSource(chunk_id=s.chunk_id, document_id=s.document_id, title=s.title) for s in reply.sources]
    if spec.max_latency_ms:
        row.latency_ms = reply.latency_ms
    row.conditions = {one.condition: one.held for one in reply.conditions if one.held is not None}
    return row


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
    return QuerySpec(query=row.query, history=row.history, vars=row.vars).match_key if row.query else ""


def _entry(file: BaselineFile, row: FileEntry, revision: Revision, grader: str) -> Entry:
    missed = row.outcome if row.outcome in (Outcome.FLAKY, Outcome.UNSURE) else Outcome.FAILED
    can_be_regraded = (row.answer or row.turns) and row.grader
    # A flaky query's first answer missed, and the entry's own answer is the one that passed.
    first = 1 if row.outcome == Outcome.FLAKY else 0
    answers = [*row.other_answers[:first], row, *row.other_answers[first:]]
    log = [attempt for one in answers for attempt in [_attempt(one, row.confidence)] * one.times][:MOST_ANSWERS]
    rates = row.rates and Rates(row.rates.rate, {name: one.rate for name, one in row.rates.checks.items()})
    return Entry(
        namespace_id=file.namespace_id,
        file=file,
        query_id=revision.query_id,
        revision=revision,
        outcome=Outcome.PASSED if row.passed else missed,
        confidence=row.confidence,
        unsupported=row.unsupported,
        log=dump_attempts(log),
        grader=row.grader if can_be_regraded else grader,
        rates=dump_rates(rates) if rates else None,
        of_other_checks=row.fingerprint not in ("", revision.fingerprint),
    )


def _attempt(row: FileAnswer, confidence: float | None) -> Attempt:
    sources = tuple(Source(**source.model_dump()) for source in row.sources)
    turns = tuple(turn.exchange() for turn in row.turns)
    earlier = tuple(Message(one.role, one.content) for one in row.earlier)
    conditions = tuple(TestedCondition(*one) for one in row.conditions.items())
    return Attempt(
        Reply(row.answer, confidence, sources, row.latency_ms, turns=turns, earlier=earlier, conditions=conditions)
    )
