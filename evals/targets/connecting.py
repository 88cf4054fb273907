"""Opens the assistant behind a target. The one place that knows which kinds of assistant there are."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evals.targets.builtin import BuiltinTarget
from evals.targets.exchange import Exchange
from evals.targets.protocol import Assistant
from evals.targets.remote import RemoteAssistant
from evals.targets.store import AnyTarget
from integrations.http import Client


@asynccontextmanager
async def open_assistant(target: AnyTarget, *, slots: asyncio.Semaphore) -> AsyncIterator[Assistant]:
    """`slots` is shared by all of a worker's runs; one is held only while a request is open."""
    if isinstance(target, BuiltinTarget):
        async with target.open() as assistant:
            yield assistant
    else:
        async with Client(ca_certificate=target.config.ca_certificate) as client:
            yield RemoteAssistant(target.config, Exchange(target.config, target.secrets, client), slots)
