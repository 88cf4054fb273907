"""Holds one diagnostic conversation with an assistant, in a session of its own."""

import asyncio
from dataclasses import replace

from evals.grading.diagnostic.conversation import Conversation, as_one
from evals.queries.spec import Scenario
from evals.targets.protocol import Assistant, Exchange, Question, Reply


async def converse(assistant: Assistant, opening: Question, scenario: Scenario) -> Reply:
    question = replace(opening, telemetry=scenario.telemetry, in_conversation=True)
    conversation = Conversation(scenario, question.text)
    said: list[tuple[str, Reply]] = []
    while True:
        reply = await assistant.ask(question)
        said.append((question.text, reply))
        if reply.error:
            return as_one(said)
        try:
            # In a thread, so that reading a long reply never shows up as another's latency.
            await asyncio.to_thread(conversation.hear, Exchange(question.text, reply.answer, reply.diagnostic))
        except Exception:
            # Grading reads the same turns, and makes of this an error of one query and not of the night.
            return as_one(said)
        if conversation.to_say is None:
            return as_one(said)
        question = question.followed_by(conversation.to_say, after=reply)
