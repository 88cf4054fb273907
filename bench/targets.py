"""What asking costs over a bare client, and how long a run spends on a target in trouble.

python -m bench.targets
"""

import asyncio
import multiprocessing
import socket
import time
from collections.abc import Awaitable, Callable, Iterable
from ipaddress import ip_network

import aiohttp
from aiohttp import web
from django.conf import settings

from evals.domain.replies import Question, Reply
from evals.targets.client import RemoteAssistant
from evals.targets.config import TargetConfig
from evals.targets.exchange import Requester
from integrations.http import Client

CONCURRENCY = 8
REPLY = {"answer": "Remove the 3 bolts and the cover. " * 10, "confidence": 0.9, "sources": ["Cooling", "Torques"]}


async def answer(request: web.Request) -> web.Response:
    """`?status=500&first=10&delay=0.1` fails the first ten queries after a tenth of a second."""
    if int((await request.json())["query"]) >= int(request.query.get("first", 0)):
        return web.json_response(REPLY)
    await asyncio.sleep(float(request.query.get("delay", 0)))
    return web.Response(status=int(request.query.get("status", 500)))


def serve(listener: socket.socket) -> None:
    app = web.Application()
    app.router.add_post("/", answer)
    web.run_app(app, sock=listener, print=None, access_log=None, handler_cancellation=True)


async def each(numbers: Iterable[int], ask: Callable[[int], Awaitable[None]]) -> None:
    shared = iter(numbers)

    async def work() -> None:
        for number in shared:
            await ask(number)

    await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


async def bare(url: str, count: int) -> str:
    async with aiohttp.ClientSession() as session:

        async def ask(number: int) -> None:
            async with session.post(url, json={"query": str(number)}) as response:
                await response.json()

        await each(range(count), ask)
    return f"{count} answered"


async def ours(url: str, count: int, timeout_s: float = 120) -> str:
    """Like a run, it gives errors one more try at the end."""
    config = TargetConfig(url=url, timeout_s=timeout_s)
    replies: dict[int, Reply] = {}
    async with Client() as client:
        assistant = RemoteAssistant(config, Requester(config, frozenset({"a-secret"}), client), asyncio.Semaphore(256))

        async def ask(number: int) -> None:
            replies[number] = await assistant.ask(Question(str(number)))

        await each(range(count), ask)
        assistant.give_another_chance()
        await each([number for number in range(count) if replies[number].error], ask)
    errors = [reply.error for reply in replies.values() if reply.error]
    return f"{count - len(errors)} answered, {len(set(errors))} distinct errors"


async def measure(url: str, closed_url: str) -> None:
    cases = {
        "warm-up": bare(url, 1000),
        "bare client": bare(url, 10_000),
        "ours": ours(url, 10_000),
        "connection refused": ours(closed_url, 200),
        "all 401": ours(f"{url}?first=200&status=401", 200),
        "all 500": ours(f"{url}?first=200", 200),
        "all 500 after 0.1 s": ours(f"{url}?first=200&delay=0.1", 200),
        "all time out at 1 s": ours(f"{url}?first=200&delay=60", 200, timeout_s=1),
        "first 100 give 500": ours(f"{url}?first=100", 200),
        "first 30 time out at 1 s": ours(f"{url}?first=30&delay=60", 200, timeout_s=1),
    }
    for name, case in cases.items():
        started, cpu = time.perf_counter(), time.process_time()
        outcome = await case
        print(f"{name:26} {time.perf_counter() - started:5.1f} s, {time.process_time() - cpu:5.2f} s of CPU: {outcome}")


def main() -> None:
    settings.configure(PLANARA_ALLOWED_NETWORKS=[ip_network("127.0.0.1")], PLANARA_PROXY="")
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = multiprocessing.Process(target=serve, args=(listener,), daemon=True)
        server.start()
        try:
            asyncio.run(measure(*(f"http://127.0.0.1:{bound.getsockname()[1]}/" for bound in (listener, closed))))
        finally:
            server.kill()


if __name__ == "__main__":
    main()
