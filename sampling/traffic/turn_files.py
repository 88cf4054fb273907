"""Imports a file of turns, in any format that recorded answers come in."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import ValidationError

from core.errors import Refused, explain
from core.parsing import check_size
from core.text import counted, storable
from evals.domain.replies import Source
from evals.domain.spec import digest
from evals.queries.formats import FORMATS, columns, format_of
from evals.queries.formats.base import BadValue, Notes, RawRow, UnreadableCell, quoted, some
from evals.queries.formats.values import as_text, shaped
from evals.runs.answer_files import MAX_PROBLEMS, answer_row
from jobs.models import Task
from jobs.tasks import Work, files_of, report, reporting
from sampling.traffic import times
from sampling.traffic.turns import MAX_BATCH, SentTurn, in_utc, store_turns
from tenants import audit
from tenants.models import Namespace

# The fields that a turn has beyond a recorded answer's, by the names that tools give them.
_ALIASES = {
    "session": "session session_id conversation_id thread_id",
    "user": "user user_id",
    "at": "at timestamp created_at start_time datetime",
    "tags": "tags",
}
_FIELDS = {columns.plain(alias): name for name, aliases in _ALIASES.items() for alias in aliases.split()}


@dataclass(frozen=True)
class Imported:
    new: int
    repeated: int

    def __str__(self) -> str:
        repeats = f" Skipped {counted(self.repeated, 'turn')} with an id that was seen before." if self.repeated else ""
        return f"Stored {counted(self.new, 'turn')}.{repeats}"


def import_turns(*, namespace: Namespace, data: bytes, filename: str, actor: str) -> Imported:
    """A fault in any row stores nothing. If storing is interrupted, importing the file again adds the rest."""
    turns = read_turns(data, filename=filename)
    new = 0
    try:
        for start in range(0, len(turns), MAX_BATCH):
            report("Masking and storing turns", start, len(turns))
            new += sum(store_turns(namespace=namespace, turns=turns[start : start + MAX_BATCH]))
    finally:
        summary = f"Imported {counted(new, 'turn')} from a file."
        audit.record(namespace=namespace, actor=actor, action="turns_imported", summary=summary)
    return Imported(new, len(turns) - new)


def _import(task: Task) -> str:
    [(filename, data)] = files_of(task)
    return str(import_turns(namespace=task.namespace, data=data, filename=filename, actor=task.requested_by))


IMPORT = "turns.import"
TASKS: dict[str, Work] = {IMPORT: _import}


def read_turns(data: bytes, *, filename: str) -> list[SentTurn]:
    check_size(data, filename=filename)
    turns: list[SentTurn] = []
    problems: dict[str, list[str]] = {}
    seen = Counter[str]()
    timed: dict[int, tuple[str, times.Readings]] = {}
    for record in reporting("Reading rows", FORMATS[format_of(filename)].read(data, filename, Notes())):
        try:
            turn, readings = _turn(record, seen)
        except BadValue as error:
            problems.setdefault(str(error), []).append(record.place)
            if sum(map(len, problems.values())) >= MAX_PROBLEMS:
                break
            continue
        if readings:
            timed[len(turns)] = record.place, readings
        turns.append(turn)
    orders = times.orders_in(readings for _, readings in timed.values())
    for index, (place, readings) in timed.items():
        try:
            turns[index] = turns[index].model_copy(update={"at": in_utc(times.settled(readings, orders))})
        except ValueError as error:
            problems.setdefault(f": at: {error}", []).append(place)
    if problems:
        lines = (f"{filename}, {some(places)}{text}" for text, places in problems.items())
        raise Refused("\n".join(["Nothing was stored.", *lines]))
    if not turns:
        raise Refused(f"{filename} holds no turns. Give it rows of `query` and `answer`.")
    return turns


def _turn(record: RawRow, seen: Counter[str]) -> tuple[SentTurn, times.Readings]:
    # A sheet's row ends at its last filled cell.
    values = [*record.values, *[""] * (len(record.names) - len(record.values))]
    fields: dict[str, Any] = {}
    others = []
    for name, value in zip(record.names, values, strict=False):
        if not (field := _FIELDS.get(columns.plain(name))):
            others.append((name, value))
        elif value not in (None, "", []):
            fields.setdefault(field, _read(field, name, value))
    row = answer_row(RawRow(record.place, tuple(name for name, _ in others), [value for _, value in others]))
    fields |= {
        "query": row.query,
        "answer": row.reply.answer,
        "sources": list(map(_as_sent, row.reply.sources)),
        "history": list(map(asdict, row.history)),
    }
    # With no id, a row is known by its content, and by how often the file has had that content before.
    seen[content := digest(fields)] += 1
    at = fields.pop("at", "").strip()
    try:
        turn = SentTurn(id=row.id or f"{content}-{seen[content]}", **fields)
        return turn, times.readings_of(at) if at else {}
    except ValidationError as error:
        raise BadValue("", explain(error)) from None
    except ValueError as error:
        raise BadValue("", f"at: {quoted(at)} {error}") from None


def _read(field: str, column: str, value: Any) -> Any:
    if isinstance(value, UnreadableCell):
        raise BadValue(column, value.reason)
    try:
        return shaped(value, "tags") if field == "tags" else storable(as_text(value))
    except ValueError as error:
        raise BadValue(column, str(error)) from error


def _as_sent(source: Source) -> dict[str, Any]:
    fields = asdict(source)
    return fields | {"text": "", "snippet": source.text} if source.is_snippet else fields
