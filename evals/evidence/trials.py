"""Sends a comparison's requests, each exactly once, and records whatever comes back."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from asgiref.sync import async_to_sync
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from evals.evidence.comparisons import JOB, close, outcome_of
from evals.evidence.gate.drafts import Findings
from evals.evidence.plans import Plan
from evals.models.evidence import Comparison, Side, Trial
from integrations.provider.chat import Chat, prompt
from integrations.provider.client import ModelError, ModelUnavailable
from tenants import work
from tenants.database import in_database
from tenants.leases import work_through

CUT_OFF = "The process stopped while this request was open. The provider may have charged for it."


def send_due(only: Q | None = None, progress: Callable[[str], None] | None = None) -> None:
    work_through(JOB, Comparison, lambda comparison: _send(comparison, progress), only)


def _send(comparison: Comparison, progress: Callable[[str], None] | None) -> None:
    # To send these again would be a retry that nobody asked for.
    comparison.trials.filter(is_done=False).exclude(sent_at=None).update(is_done=True, error=CUT_OFF)
    sender = _Sender(comparison, list(comparison.trials.filter(is_done=False)), progress)
    async_to_sync(sender.run)()
    with transaction.atomic():
        comparison.namespace.lock()
        if sender.waiting and not sender.trouble:
            comparison.hand_back()
        elif comparison.fail(sender.trouble, permanent=True) if sender.trouble else comparison.succeed():
            close(comparison)


class _Sender:
    def __init__(self, comparison: Comparison, trials: list[Trial], progress: Callable[[str], None] | None) -> None:
        self.comparison, self.plan = comparison, Plan.model_validate(comparison.plan)
        self.waiting = trials[::-1]
        self.trouble = ""
        self._progress = progress
        self._deadline = time.monotonic() + work.SLICE_S

    async def run(self) -> None:
        async with self._chat(Side.BASELINE) as baseline, self._chat(Side.CANDIDATE) as candidate:
            chats = dict(zip(Side.values, (baseline, candidate), strict=True))
            await asyncio.gather(*(self._keep_sending(chats) for _ in range(self.plan.concurrency)))

    def _chat(self, side: str) -> Chat:
        return Chat(
            namespace=self.comparison.namespace,
            purpose="evidence trials",
            model=self.plan.setup(side).model,
            retries=0,
            concurrency=self.plan.concurrency,
        )

    async def _keep_sending(self, chats: dict[str, Chat]) -> None:
        while self.waiting and not self.trouble and not work.stopping() and time.monotonic() < self._deadline:
            if self._progress:
                self._progress(f"{self.comparison}: {len(self.waiting)} to send.")
            trial = self.waiting.pop()
            if not await in_database(self._write, trial, sent_at=timezone.now()):
                return
            await in_database(self._write, trial, **await self._ask(chats[trial.side], trial))

    async def _ask(self, chat: Chat, trial: Trial) -> dict[str, Any]:
        messages = prompt(self.plan.setup(trial.side).prompt, self.comparison.inputs[trial.key])
        shape = Findings if self.plan.send_schema else None
        try:
            reply = await chat.complete(messages, shape=shape, max_tokens=self.plan.max_tokens)
        except ModelError as error:
            if isinstance(error, ModelUnavailable):
                self.trouble = self.trouble or str(error)
            if error.latency_ms is None:
                return {"sent_at": None}
            return {"is_done": True, "error": str(error), "latency_ms": error.latency_ms}
        return {"is_done": True, "latency_ms": reply.latency_ms, **outcome_of(reply.envelope)}

    def _write(self, trial: Trial, **fields: Any) -> bool:
        """False once another process has taken the comparison over."""
        with transaction.atomic():
            return self.comparison.renew() and bool(Trial.objects.filter(pk=trial.pk).update(**fields))
