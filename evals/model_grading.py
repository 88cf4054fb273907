"""Grading with the entailment model and the judge. What they say is stored, so the same answer costs nothing again."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.conf import settings

import facts
from core.database import in_database
from evals.domain.attempts import Attempt, Check, JudgedBy
from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec, digest
from evals.grading import judge, plugins
from evals.grading.checks import SIGNATURE, grade
from evals.models import Entailments, Judgement
from facts.entailment import Entailment
from integrations.chat import Chat, as_data, has_chat_model, prompt
from integrations.entailment import client
from integrations.entailment.server import THREADS
from integrations.provider import ModelError
from tenants.models import Namespace

# Scores kept for one answer. A stock answer meets ever new sources and facts, so old scores are dropped at this size.
MOST_SCORES = 2000


def grader_signature() -> str:
    """Changes with anything that could change a stored answer's verdict."""
    keyless = f"{SIGNATURE}, {model_signature()}"
    if installed := plugins.signature():
        keyless += f", plug-ins {installed}"
    if not has_chat_model():
        return keyless
    return f"{keyless}, judge {settings.PLANARA_CHAT_MODEL[:150]} with prompt {judge.PROMPT_VERSION}"


def model_signature() -> str:
    return f"entailment {client.model_name()[-60:]} {client.VERSION}"


def names_judge(signature: str) -> bool:
    """Whether the grader with this signature, of this release or an earlier one, had a chat model."""
    return ", judge " in signature


def grade_by_meaning(*, namespace: Namespace, spec: QuerySpec, reply: Reply) -> Attempt:
    """For code outside an event loop."""
    if not (attempt := grade(spec, reply)).needs_model:
        return attempt
    scores = _Scores(namespace, reply)
    attempt = grade(spec, reply, scores)
    scores.save()
    return attempt


class ModelGrader:
    """Grades with the entailment model. Each namespace has its own threads, so none waits behind another's queue."""

    def __init__(self, namespace: Namespace, threads: ThreadPoolExecutor) -> None:
        self._namespace, self._threads = namespace, threads

    async def grade(self, spec: QuerySpec, reply: Reply) -> Attempt:
        scores = await in_database(_Scores, self._namespace, reply)
        attempt = await asyncio.get_running_loop().run_in_executor(self._threads, grade, spec, reply, scores)
        if scores.fresh:
            await in_database(scores.save)
        return attempt


@contextmanager
def open_model_grader(namespace: Namespace) -> Iterator[ModelGrader]:
    # One more than the model has, so that it is kept busy while the rules read the next answer.
    threads = ThreadPoolExecutor(THREADS + 1)
    try:
        yield ModelGrader(namespace, threads)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class _Scores:
    """The model, with a memory of what it said about one answer."""

    def __init__(self, namespace: Namespace, reply: Reply) -> None:
        self._namespace, self._digest = namespace, digest([client.model_name(), client.VERSION, reply.answer])
        self._stored = Entailments.objects.filter(digest=self._digest).values_list("scores", flat=True).first() or {}
        self._used: dict[str, Entailment] = {}

    def __call__(self, premise: str, hypothesis: str) -> Entailment:
        key = digest([premise, hypothesis])
        if key not in self._used:
            stored = self._stored.get(key)
            self._used[key] = Entailment(*stored) if stored else client.entail(premise, hypothesis)
        return self._used[key]

    @property
    def fresh(self) -> bool:
        return not self._used.keys() <= self._stored.keys()

    def save(self) -> None:
        if self.fresh:
            scores = (self._stored if len(self._stored) < MOST_SCORES else {}) | self._used
            Entailments.objects.bulk_create(
                [Entailments(namespace=self._namespace, digest=self._digest, scores=scores)],
                update_conflicts=True,
                unique_fields=["namespace", "digest"],
                update_fields=["scores", "at"],
            )


class Judge:
    """Asks the chat model about rubrics, and about checks that are still unsure."""

    def __init__(self, namespace: Namespace, chat: Chat) -> None:
        self._namespace = namespace
        self._chat = chat

    async def settle(self, spec: QuerySpec, attempt: Attempt) -> Attempt:
        tasks = [judge.instructions(check, spec) for check in attempt.checks]
        if not any(tasks):
            return attempt
        shown = judge.shown_to_judge(facts.read(attempt.reply.answer))
        given: dict[str, Any] = {"question": spec.query, "sources": judge.sources_shown(attempt.reply.sources)}
        if spec.history:
            given = {"history": judge.history_shown(attempt.reply.earlier or spec.messages), **given}
        checks = [
            await self._settle(check, task, given, shown=shown) if task else check
            for check, task in zip(attempt.checks, tasks, strict=True)
        ]
        return replace(attempt, checks=tuple(checks))

    async def _settle(self, check: Check, instructions: str, given: dict[str, Any], *, shown: str) -> Check:
        answer = "\n".join(" ".join(line.split()) for line in shown.splitlines() if line.strip())
        if len(answer) > judge.MAX_ANSWER_CHARS:
            return judge.ungraded(check, f"The judge reads at most {judge.MAX_ANSWER_CHARS:,} characters.")
        data = as_data(**given, answer=answer, **{check.kind: check.expected})
        key = digest([self._chat.model, judge.PROMPT_VERSION, instructions, data])
        if not (judgement := await in_database(Judgement.objects.filter(digest=key).first)):
            try:
                completion = await self._chat.complete(prompt(instructions, data), shape=judge.JudgeReply)
                verdict = completion.parsed(judge.JudgeReply)
            except ModelError as error:
                return judge.ungraded(check, f"The judge gave no verdict. {error}")
            if verdict.verdict == "pass" and not judge.find_quote(verdict.quote, shown):
                return judge.ungraded(check, "The judge passed the answer without a true quote from it.")
            judgement, _ = await in_database(
                Judgement.objects.get_or_create,
                namespace=self._namespace,
                digest=key,
                defaults={
                    "verdict": verdict.model_dump(),
                    "model": completion.model or self._chat.model[:200],
                    "prompt_version": judge.PROMPT_VERSION,
                    "tokens": completion.tokens,
                },
            )
        by = JudgedBy(judgement.model, judgement.prompt_version, judgement.tokens)
        return judge.settled(check, judge.JudgeReply.model_validate(judgement.verdict), shown=shown, by=by)
