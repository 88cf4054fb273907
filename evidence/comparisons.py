"""A comparison's plan and its live trials: starting them, sending each request exactly once, and retrying."""

import asyncio
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from pydantic import Field, ValidationError

from core.database import in_database
from core.errors import Refused, explain
from core.text import counted
from evidence import drafts, suites
from evidence.cases import Case, DraftFindings, Storable, StrictModel, sha256_of
from evidence.gate import Gate
from evidence.models import Comparison, Side, Suite, Trial
from integrations.chat import Chat, Completion, as_data, prompt, require_chat_model
from integrations.provider import ModelError, ModelUnavailable, without_key
from jobs import leases, queue
from jobs.leases import work_through
from jobs.queue import Job
from tenants import audit

DEFAULT_PROMPT = Path(__file__).with_name("prompt.txt")
MAX_REPEATS = 20
MAX_CONCURRENCY = 32
MAX_PROMPT_CHARS = 200_000
MAX_TRIALS = 20_000

JOB = Job("comparisons", lanes=4)

CUT_OFF = "The process stopped while this request was open. The provider may have charged for it."
CANCELLED = "The comparison was cancelled while this request was open. The provider may have charged for it."


class Setup(StrictModel):
    """The model and prompt of one side."""

    model: Storable = Field("", max_length=200)
    prompt: Storable = Field("", max_length=MAX_PROMPT_CHARS)
    version: Storable = Field("", max_length=200)

    def __str__(self) -> str:
        # A version name can be reused, so the prompt's digest is shown beside it.
        version = " ".join(filter(None, [self.version, self.prompt and f"#{sha256_of(self.prompt)[:8]}"]))
        return ", ".join(filter(None, [self.model, version and f"prompt {version}"])) or "not named"


class Plan(StrictModel):
    """The two sides of a comparison, and the conditions of its trials."""

    baseline: Setup = Setup()
    candidate: Setup = Setup()
    repeats: int = Field(3, ge=1, le=MAX_REPEATS)
    concurrency: int = Field(1, ge=1, le=MAX_CONCURRENCY)
    max_tokens: int = Field(4000, ge=1, le=1_000_000)
    send_schema: bool = True
    notes: Storable = Field("", max_length=2000)

    def setup(self, side: str) -> Setup:
        return self.baseline if side == "baseline" else self.candidate


def plan_of(values: dict[str, Any]) -> Plan:
    """Builds a plan from a form's or a command's flat values, such as `baseline_model`. Other keys are ignored."""
    given = {name: values[name] for name in Plan.model_fields if values.get(name) is not None}
    for side in ("baseline", "candidate"):
        given[side] = {
            name: (values.get(f"{side}_{name}") or "").replace("\r\n", "\n").strip() for name in Setup.model_fields
        }
    try:
        return Plan.model_validate(given)
    except ValidationError as error:
        raise Refused(f"{explain(error)}. Correct it and try again.") from None


def comparison_numbered(number: int) -> Comparison:
    if comparison := Comparison.objects.filter(pk=number).first():
        return comparison
    latest = ", ".join(map(str, Comparison.objects.values_list("pk", flat=True)[:10])) or "none yet"
    raise Refused(f"This namespace has no comparison {number} (latest: {latest}).")


@transaction.atomic
def start(*, suite: Suite, hold_out: bool, plan: Plan, actor: str) -> Comparison:
    require_chat_model("A live trial")
    plan = plan.model_copy(update={side: _with_defaults(plan.setup(side)) for side in Side.values})
    comparison = create(suite=suite, hold_out=hold_out, plan=plan, actor=actor)
    # Sides go in pairs and in random order, so that neither always meets the provider's warm cache.
    Trial.objects.bulk_create(
        (
            Trial(namespace=suite.namespace, comparison=comparison, side=side, key=key, repeat=repeat)
            for repeat in range(1, plan.repeats + 1)
            for key in comparison.inputs
            for side in random.sample(Side.values, len(Side))
        ),
        batch_size=1000,
    )
    JOB.enqueue()
    return comparison


def create(*, suite: Suite, hold_out: bool, plan: Plan, actor: str, **fields: Any) -> Comparison:
    cases = list(suite.cases.filter(held_out=hold_out, retired=False))
    split = "held-out" if hold_out else "development"
    if not cases:
        raise Refused(f"“{suite}” has no {split} cases. Add or import some first.")
    if len(cases) * plan.repeats * len(Side) > MAX_TRIALS:
        raise Refused(f"That is over the limit of {MAX_TRIALS:,} trials in a comparison. Use fewer repeats.")
    comparison = Comparison.objects.create(
        namespace=suite.namespace,
        suite=suite,
        held_out=hold_out,
        plan=plan.model_dump(),
        inputs={case.key: message_for(case.spec) for case in cases},
        started_by=actor,
        **fields,
    )
    how = "uploaded" if comparison.uploaded else "started"
    suites.log_use(cases, actor=actor, purpose=f"{comparison} {how}")
    summary = f"{comparison} {how} on {counted(len(cases), f'{split} case')} of “{suite}”."
    audit.record(namespace=suite.namespace, actor=actor, action="evidence.compare", summary=summary)
    return comparison


@transaction.atomic
def retry(*, comparison: Comparison, actor: str) -> str:
    """Retries only requests that got no reply. Retrying a poor reply would be picking the best of several."""
    require_chat_model("A live trial")
    namespace = comparison.namespace
    namespace.lock()
    comparison.refresh_from_db()
    if comparison.state == Comparison.State.WAITING:
        return f"{comparison} is still under way."
    if comparison.uploaded:
        raise Refused(f"{comparison} was uploaded, so it can't be tried again from here.")
    failed = comparison.trials.filter(was_retried=False).exclude(error="")
    again = [
        Trial(namespace=namespace, comparison=comparison, retry_asked_by=actor, **place)
        for place in failed.values("side", "key", "repeat")
    ]
    unsent = comparison.trials.filter(is_done=False).count()
    if not again and not unsent and comparison.gate != Gate.CANCELLED:
        raise Refused(f"Every request of {str(comparison).lower()} got a reply. For new replies, start another.")
    failed.update(was_retried=True)
    Trial.objects.bulk_create(again, batch_size=1000)
    Comparison.objects.filter(pk=comparison.pk).update(
        state=Comparison.State.WAITING, due_at=Now(), attempts=0, error="", finished_at=None, gate=""
    )
    suites.log_use(comparison.cases(), actor=actor, purpose=f"{comparison} tried again")
    summary = f"{comparison}: {counted(len(again), 'retry', 'retries')}, and {counted(unsent, 'request')} not yet sent."
    audit.record(namespace=namespace, actor=actor, action="evidence.retry", summary=summary)
    JOB.enqueue()
    return summary


@transaction.atomic
def cancel(*, comparison: Comparison, actor: str, collect: bool = True) -> None:
    """The worker finds out at its next write, and stops. Replies so far are kept, and a retry sends the rest.

    Without `collect`, their drafts are not yet queued for review.
    """
    comparison.namespace.lock()
    if not leases.cancel(Comparison.objects.filter(pk=comparison.pk), actor=actor, gate=Gate.CANCELLED):
        raise Refused(f"{comparison} has already ended.")
    comparison.trials.filter(is_done=False).exclude(sent_at=None).update(is_done=True, error=CANCELLED)
    if collect:
        drafts.collect(comparison)
    summary = f"Cancelled {str(comparison).lower()}."
    audit.record(namespace=comparison.namespace, actor=actor, action="evidence.cancel", summary=summary)


def send_due(only: Q | None = None, progress: Callable[[str], None] | None = None) -> None:
    work_through(JOB, Comparison, lambda comparison: _send(comparison, progress), only)


@transaction.atomic
def close(comparison: Comparison) -> None:
    """Queues all drafts for review at once, so that their time of arrival doesn't reveal their side."""
    comparison.namespace.lock()
    drafts.collect(comparison)
    drafts.store_gates([comparison])


def message_for(case: Case) -> str:
    """The model never sees the rubric or the expected references."""
    return as_data(**case.model_dump(include={"task", "records"}, exclude_defaults=True))


def trial_fields(envelope: Any) -> dict[str, Any]:
    """A trial's fields, from what the provider replied."""
    reply = Completion(envelope, 0)
    fields = {name: getattr(reply, name) for name in ("model", "prompt_tokens", "completion_tokens", "cached_tokens")}
    if not reply.at("choices") and (said := reply.at("error.message || error")):
        return fields | {"error": f"The model provider reported an error: {without_key(str(said))}"}
    return fields | {"response": json.dumps(envelope)}


def _with_defaults(setup: Setup) -> Setup:
    return Setup(
        model=setup.model or settings.PLANARA_CHAT_MODEL,
        prompt=setup.prompt or DEFAULT_PROMPT.read_text().strip(),
        version=setup.version or ("" if setup.prompt else "built-in"),
    )


def _send(comparison: Comparison, progress: Callable[[str], None] | None) -> None:
    # These were open when a process died. Sending them again would be a retry that nobody asked for.
    comparison.trials.filter(is_done=False).exclude(sent_at=None).update(is_done=True, error=CUT_OFF)
    sender = _Sender(comparison, list(comparison.trials.filter(is_done=False)), progress)
    async_to_sync(sender.run)()
    with transaction.atomic():
        comparison.namespace.lock()
        if sender.waiting and not sender.fatal_error:
            comparison.hand_back()
        elif comparison.fail(sender.fatal_error, permanent=True) if sender.fatal_error else comparison.succeed():
            close(comparison)


class _Sender:
    def __init__(self, comparison: Comparison, trials: list[Trial], progress: Callable[[str], None] | None) -> None:
        self.comparison, self.plan = comparison, Plan.model_validate(comparison.plan)
        self.waiting = trials[::-1]
        self.fatal_error = ""
        self._progress = progress
        self._deadline = time.monotonic() + queue.SLICE_S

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
        while self.waiting and not self.fatal_error and not queue.stopping() and time.monotonic() < self._deadline:
            if self._progress:
                self._progress(f"{self.comparison}: {len(self.waiting)} to send.")
            trial = self.waiting.pop()
            if not await in_database(self._write, trial, sent_at=timezone.now()):
                return
            await in_database(self._write, trial, **await self._ask(chats[trial.side], trial))

    async def _ask(self, chat: Chat, trial: Trial) -> dict[str, Any]:
        messages = prompt(self.plan.setup(trial.side).prompt, self.comparison.inputs[trial.key])
        shape = DraftFindings if self.plan.send_schema else None
        try:
            reply = await chat.complete_once(messages, shape=shape, max_tokens=self.plan.max_tokens)
        except ModelError as error:
            if isinstance(error, ModelUnavailable):
                self.fatal_error = self.fatal_error or str(error)
            if error.latency_ms is None:
                return {"sent_at": None}
            return {"is_done": True, "error": str(error), "latency_ms": error.latency_ms}
        return {"is_done": True, "latency_ms": reply.latency_ms, **trial_fields(reply.envelope)}

    def _write(self, trial: Trial, **fields: Any) -> bool:
        """False once another process has taken the comparison over."""
        with transaction.atomic():
            return self.comparison.renew() and bool(Trial.objects.filter(pk=trial.pk).update(**fields))
