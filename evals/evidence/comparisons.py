"""Starts a comparison, tries its failed requests again when a person asks, and closes it."""

import json
import random
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from evals.evidence import drafts, held_out, standing
from evals.evidence.gate.cases import Case
from evals.evidence.plans import DEFAULT_PROMPT, MAX_TRIALS, Plan, Setup
from evals.models.evidence import Comparison, Side, Suite, Trial
from integrations.provider.chat import require_chat_model
from integrations.provider.client import without_key
from integrations.provider.completions import Completion, as_data
from tenants import audit, work
from tenants.errors import Refused
from tenants.text import counted

JOB = "evals.evidence.trials.send_due"


def comparison_numbered(number: int) -> Comparison:
    if comparison := Comparison.objects.filter(pk=number).first():
        return comparison
    latest = ", ".join(map(str, Comparison.objects.values_list("pk", flat=True)[:10])) or "none yet"
    raise Refused(f"This namespace has no comparison {number} (latest: {latest}).")


def message_for(case: Case) -> str:
    """The model never sees the rubric or the expected references."""
    return as_data(**case.model_dump(include={"task", "records"}, exclude_defaults=True))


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
    held_out.log_use(cases, actor=actor, purpose=f"{comparison} {how}")
    summary = f"{comparison} {how} on {counted(len(cases), f'{split} case')} of “{suite}”."
    audit.record(namespace=suite.namespace, actor=actor, action="evidence.compare", summary=summary)
    return comparison


@transaction.atomic
def start(*, suite: Suite, hold_out: bool, plan: Plan, actor: str) -> Comparison:
    require_chat_model("A live trial")
    plan = plan.model_copy(update={side: _completed(plan.setup(side)) for side in Side.values})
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
    work.enqueue(JOB)
    return comparison


@transaction.atomic
def retry(*, comparison: Comparison, actor: str) -> str:
    """Only requests that got no reply. Asking again after a poor reply would be picking the best of several."""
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
    if not again and not unsent:
        raise Refused(f"Every request of {str(comparison).lower()} got a reply. For new replies, start another.")
    failed.update(was_retried=True)
    Trial.objects.bulk_create(again, batch_size=1000)
    Comparison.objects.filter(pk=comparison.pk).update(
        state=Comparison.State.WAITING, due_at=Now(), attempts=0, error="", finished_at=None, gate=""
    )
    held_out.log_use(comparison.cases(), actor=actor, purpose=f"{comparison} tried again")
    summary = f"{comparison}: {counted(len(again), 'retry', 'retries')}, and {counted(unsent, 'request')} not yet sent."
    audit.record(namespace=namespace, actor=actor, action="evidence.retry", summary=summary)
    work.enqueue(JOB)
    return summary


def outcome_of(envelope: Any) -> dict[str, Any]:
    """A trial's fields, from what the provider replied."""
    reply = Completion(envelope, 0)
    fields = {name: getattr(reply, name) for name in ("model", "prompt_tokens", "completion_tokens", "cached_tokens")}
    if not reply.at("choices") and (said := reply.at("error.message || error")):
        return fields | {"error": f"The model provider reported an error: {without_key(str(said))}"}
    return fields | {"response": json.dumps(envelope)}


@transaction.atomic
def close(comparison: Comparison) -> None:
    """Drafts join the queue only now, all at once, so that the moment of their arrival tells no side."""
    comparison.namespace.lock()
    drafts.collect(comparison)
    standing.store_gates([comparison])


def _completed(setup: Setup) -> Setup:
    return Setup(
        model=setup.model or settings.PLANARA_CHAT_MODEL,
        prompt=setup.prompt or DEFAULT_PROMPT.read_text().strip(),
        version=setup.version or ("" if setup.prompt else "built-in"),
    )
