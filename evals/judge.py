"""Asks the chat model about rubrics and what is still unsure. A verdict is paid for once, and then kept."""

from dataclasses import replace
from typing import Any

from django.conf import settings

import facts
from evals.entailments import model_signature
from evals.grading import judging
from evals.grading.attempts import Attempt, Check, JudgedBy
from evals.grading.checks import SIGNATURE
from evals.models import Judgement
from evals.queries.spec import QuerySpec, digest
from integrations.provider.chat import Chat, has_chat_model, prompt
from integrations.provider.client import ModelError
from integrations.provider.completions import as_data
from tenants.database import in_database
from tenants.models import Namespace


def grader_signature() -> str:
    """Changes with anything that could change a stored answer's verdict."""
    keyless = f"{SIGNATURE}, {model_signature()}"
    if not has_chat_model():
        return keyless
    return f"{keyless}, judge {settings.PLANARA_CHAT_MODEL[:150]} with prompt {judging.PROMPT_VERSION}"


def names_judge(signature: str) -> bool:
    """Whether the grader with this signature, of this release or an earlier one, had a chat model."""
    return ", judge " in signature


class Judge:
    def __init__(self, namespace: Namespace, chat: Chat) -> None:
        self._namespace = namespace
        self._chat = chat

    async def settle(self, spec: QuerySpec, attempt: Attempt) -> Attempt:
        tasks = [judging.instructions(check, spec) for check in attempt.checks]
        if not any(tasks):
            return attempt
        shown = judging.shown_to_judge(facts.read(attempt.reply.answer))
        given = {"question": spec.query, "sources": judging.sources_shown(attempt.reply.sources)}
        checks = [
            await self._settle(check, task, given, shown=shown) if task else check
            for check, task in zip(attempt.checks, tasks, strict=True)
        ]
        return replace(attempt, checks=tuple(checks))

    async def _settle(self, check: Check, instructions: str, given: dict[str, Any], *, shown: str) -> Check:
        answer = "\n".join(" ".join(line.split()) for line in shown.splitlines() if line.strip())
        if len(answer) > judging.MAX_ANSWER_CHARS:
            return judging.ungraded(check, f"The judge reads at most {judging.MAX_ANSWER_CHARS:,} characters.")
        data = as_data(**given, answer=answer, **{check.kind: check.expected})
        key = digest([self._chat.model, judging.PROMPT_VERSION, instructions, data])
        if not (judgement := await in_database(Judgement.objects.filter(digest=key).first)):
            try:
                completion = await self._chat.complete(prompt(instructions, data), shape=judging.Verdict)
                verdict = completion.parsed(judging.Verdict)
            except ModelError as error:
                return judging.ungraded(check, f"The judge gave no verdict. {error}")
            if verdict.verdict == "pass" and not judging.find_quote(verdict.quote, shown):
                return judging.ungraded(check, "The judge passed the answer without a true quote from it.")
            judgement, _ = await in_database(
                Judgement.objects.get_or_create,
                namespace=self._namespace,
                digest=key,
                defaults={
                    "verdict": verdict.model_dump(),
                    "model": completion.model or self._chat.model[:200],
                    "prompt_version": judging.PROMPT_VERSION,
                    "tokens": completion.tokens,
                },
            )
        by = JudgedBy(judgement.model, judgement.prompt_version, judgement.tokens)
        return judging.settled(check, judging.Verdict.model_validate(judgement.verdict), shown=shown, by=by)
