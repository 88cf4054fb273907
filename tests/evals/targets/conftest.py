import asyncio

import pytest

from evals.domain.replies import Question
from evals.targets.client import open_assistant
from evals.targets.store import resolve_target, save_target


@pytest.fixture
def target(namespace):
    """`target(url, **settings)` saves a target and reads it back."""

    def build(url, environ=None, **settings):
        save_target(namespace=namespace, settings={"url": url, **settings}, actor="ada", environ=environ)
        return resolve_target()

    return build


@pytest.fixture
def ask_all():
    """Asks as a run does: from `concurrency` tasks, and errors once more at the end if `again`."""

    async def run(resolved, questions, again, slots):
        replies = {}

        async def work(assistant, numbers):
            for number in numbers:
                replies[number] = await assistant.ask(questions[number])

        async def one_pass(assistant, numbers):
            shared = iter(numbers)
            await asyncio.gather(*(work(assistant, shared) for _ in range(assistant.concurrency)))

        async with asyncio.timeout(30), open_assistant(resolved, slots=asyncio.Semaphore(slots)) as assistant:
            await one_pass(assistant, range(len(questions)))
            if again:
                assistant.give_another_chance()
                await one_pass(assistant, [n for n in sorted(replies) if replies[n].error and not replies[n].long_wait])
        return [replies[number] for number in range(len(questions))]

    def ask(resolved, questions, again=False, slots=256):
        questions = [item if isinstance(item, Question) else Question(str(item)) for item in questions]
        return asyncio.run(run(resolved, questions, again, slots))

    return ask


@pytest.fixture
def ask(serve, target, ask_all):
    """`ask(handler, question, **settings)` gives the reply to one question."""

    def one(handler, question="How many bolts?", path="/", **settings):
        return ask_all(target(serve(handler) + path, **settings), [question])[0]

    return one
