"""Saves a run's results about four times a second, and renews its lease as it does."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from pydantic import TypeAdapter

from evals.grading.attempts import dump_attempts
from evals.models import Result
from evals.rules.asking import dimensions_of, error_of, first_answer, graded, unsupported_in
from evals.rules.comparison import Compared, Standing
from evals.rules.pass_rates import Finding, Rates
from evals.rules.terms import Outcome
from evals.runs.cases import Case
from evals.runs.leases import RENEW_EVERY_S, Claim
from tenants.database import UNREACHABLE, in_database

SAVE_EVERY_S = 0.25
# Asking waits for saving beyond these, so that a slow database can't fill the memory.
MAX_WAITING_ROWS = 2000
MAX_WAITING_CHARS = 8_000_000


@dataclass(frozen=True, slots=True)
class Row:
    """The columns of `Result`."""

    namespace_id: int
    run_id: UUID
    query_id: UUID
    revision_id: int
    status: str
    type: str
    log: list[dict[str, Any]]
    outcome: str
    change: str
    attempts: int
    confidence: float | None
    latency_ms: int | None
    error: str
    dimensions: dict[str, bool | str | None]
    unsure_at_first: bool
    unsupported: int | None
    entry_id: int | None
    reference: str
    baseline_outcome: str
    baseline_unsupported: int | None
    unguarded: str
    rates_before: Rates | None
    rates: Rates | None
    basis: str
    rates_to_lock: Rates | None
    tested: Finding | None


_ROWS = TypeAdapter(list[Row])
_NAMES = [column.name for column in fields(Row)]
# One JSON parameter is several times quicker than `bulk_create` and, unlike COPY, can replace an unfinished result.
_UPSERT = f"""
    INSERT INTO {Result._meta.db_table} ({", ".join(_NAMES)})
    SELECT {", ".join(_NAMES)} FROM jsonb_populate_recordset(NULL::{Result._meta.db_table}, %s::jsonb)
    ON CONFLICT (run_id, query_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _NAMES)}
"""


class Saver:
    def __init__(self, claim: Claim) -> None:
        self._claim = claim
        self._waiting: dict[UUID, Row] = {}
        self._waiting_chars = 0
        self._failing = False
        self._renewed_at = time.monotonic()
        self._one_at_a_time = asyncio.Lock()
        self._done = asyncio.Event()

    async def add(
        self, case: Case, standing: Standing, compared: Compared | None, outcome: Outcome | None = None
    ) -> None:
        """Note a query's attempts so far; with an outcome, for the last time."""
        self._waiting[case.query_id] = self._row(case, standing, compared, outcome)
        for attempt in case.log:
            self._waiting_chars += len(attempt.reply.answer) + sum(len(s.text) for s in attempt.reply.sources)
            for turn in attempt.reply.turns:
                self._waiting_chars += len(turn.answer)
        if self._failing or len(self._waiting) >= MAX_WAITING_ROWS or self._waiting_chars >= MAX_WAITING_CHARS:
            await self.save()

    async def keep_saving(self) -> None:
        while not self._done.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._done.wait(), SAVE_EVERY_S)
            await self.save()

    def stop(self) -> None:
        self._done.set()

    async def save(self) -> None:
        async with self._one_at_a_time:
            if self._waiting or time.monotonic() - self._renewed_at >= RENEW_EVERY_S:
                rows, self._waiting, self._waiting_chars = list(self._waiting.values()), {}, 0
                await in_database(self._try_to_write, rows)
                self._failing, self._renewed_at = False, time.monotonic()

    def _try_to_write(self, rows: list[Row]) -> None:
        try:
            self._write(rows)
        except UNREACHABLE:
            # Asking waits too: if the run is lost meanwhile, whatever wasn't saved is asked again.
            self._failing = True
            raise

    @transaction.atomic
    def _write(self, rows: list[Row]) -> None:
        self._claim.renew(progressed=bool(rows))
        if rows:
            with connection.cursor() as cursor:
                cursor.execute(_UPSERT, [_ROWS.dump_json(rows, exclude_defaults=True).decode()])

    def _row(self, case: Case, standing: Standing, compared: Compared | None, outcome: Outcome | None) -> Row:
        first, reference, locked = first_answer(case.log), standing.reference, standing.locked
        return Row(
            namespace_id=self._claim.run.namespace_id,
            run_id=self._claim.run.pk,
            query_id=case.query_id,
            revision_id=case.revision_id,
            status=str(case.spec.status),
            type=case.spec.type,
            log=dump_attempts(case.log),
            outcome=outcome or "",
            change=compared.change if outcome and compared else "",
            attempts=len(graded(case.log)),
            confidence=first.reply.confidence,
            latency_ms=None if first.reply.error else first.reply.latency_ms,
            error=error_of(case.log, outcome),
            dimensions=dimensions_of(first),
            unsure_at_first=first.is_unsure,
            unsupported=unsupported_in(first),
            entry_id=standing.entry_id,
            reference=reference.outcome if reference else "",
            baseline_outcome=locked.outcome if locked else "",
            baseline_unsupported=locked.unsupported if locked else None,
            unguarded=standing.unguarded or "",
            rates_before=standing.rates if compared else None,
            rates=compared.rates if compared else None,
            basis=standing.basis,
            rates_to_lock=compared.to_lock if compared and compared.to_lock != compared.rates else None,
            tested=compared.finding if compared else None,
        )
