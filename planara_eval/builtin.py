"""Puts the built-in assistant behind the target protocol, so that a run can ask it with no server."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from core.errors import Refused
from evals.domain.conditions import evaluate_conditions
from evals.domain.replies import Assistant, Diagnostic, Message, Question, Reply, Source
from integrations.chat import Chat
from knowledge.assistant import answer, open_chat
from tenants.models import Namespace


@dataclass(frozen=True)
class BuiltinAssistant:
    namespace: Namespace
    chat: Chat | None

    @property
    def concurrency(self) -> int:
        # Searches share one connection, so asking more at once would only add waiting time to each latency.
        return 8 if self.chat else 1

    async def ask(self, question: Question) -> Reply:
        started = time.perf_counter()
        try:
            given = await answer(
                namespace=self.namespace,
                query=question.text,
                chat=self.chat,
                history=_exchanges(question.history),
                telemetry=question.telemetry,
            )
        except Refused as error:
            return Reply(error=str(error))
        sources = tuple(Source(**source.model_dump()) for source in given.sources)
        latency_ms, diagnostic = round((time.perf_counter() - started) * 1000), None
        if state := given.diagnostic:
            diagnostic = Diagnostic(state.path, state.check, tuple(state.candidates), state.repair, state.confidence)
        conditions = (
            await asyncio.to_thread(evaluate_conditions, question.conditions, given.model_dump(mode="json"))
            if question.conditions
            else ()
        )
        return Reply(
            given.answer,
            given.confidence,
            sources,
            latency_ms,
            diagnostic=diagnostic,
            tuning_version=given.tuning_version,
            conditions=conditions,
        )

    def give_another_chance(self) -> None:
        pass


def _exchanges(history: Sequence[Message]) -> list[tuple[str, str]]:
    """Each of the user's turns, with the answer that followed it."""
    pairs: list[tuple[str, str]] = []
    for message in history:
        if message.role == "user":
            pairs.append((message.content, ""))
        elif message.role == "assistant" and pairs:
            pairs[-1] = (pairs[-1][0], message.content)
    return pairs


@asynccontextmanager
async def open_builtin(namespace: Namespace) -> AsyncIterator[Assistant]:
    async with open_chat(namespace) as chat:
        yield BuiltinAssistant(namespace, chat)
