"""Puts one query to an assistant: alone, after its history, or as a diagnostic conversation. Needs no Django."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from evals.domain.replies import Assistant, Exchange, Question, Reply, Usage
from evals.domain.spec import QuerySpec, Scenario
from evals.grading.conversation import Conversation, as_one


async def ask_query(assistant: Assistant, spec: QuerySpec, *, namespace: str = "") -> Reply:
    question = Question(spec.query, namespace, spec.vars, conditions=spec.reply_conditions)
    if spec.scenario:
        return await converse(assistant, question, spec.scenario)
    if spec.is_asked_live:
        return await ask_after(assistant, question, [one.content for one in spec.messages])
    if spec.history:
        written = replace(question, history=spec.messages, in_conversation=True, has_written_history=True)
        return await assistant.ask(written)
    return await assistant.ask(question)


async def ask_after(assistant: Assistant, last: Question, earlier: Sequence[str]) -> Reply:
    """Asks the earlier questions and then the follow-up, in one session. Only the last reply is graded."""
    question, spent = replace(last, text=earlier[0], in_conversation=True, conditions=()), []
    for number, following in enumerate([*earlier[1:], last.text], 1):
        reply = await assistant.ask(question)
        spent.append(reply.usage)
        if reply.error:
            error = f"In turn {number} of the history: {reply.error}"
            return Reply(error=error, long_wait=reply.long_wait, usage=Usage.total(spent), earlier=question.history)
        question = question.followed_by(following, after=reply)
    reply = await assistant.ask(replace(question, conditions=last.conditions))
    return replace(reply, earlier=question.history, usage=Usage.total([*spent, reply.usage]), issued_session="")


async def converse(assistant: Assistant, opening: Question, scenario: Scenario) -> Reply:
    """Holds one diagnostic conversation, in a session of its own."""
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
            # Grading reads the same turns and fails in the same way, which makes this one query an error.
            return as_one(said)
        if conversation.to_say is None:
            return as_one(said)
        question = question.followed_by(conversation.to_say, after=reply)
