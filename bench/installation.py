"""What the benchmarks share: a scratch installation driven by the real command, and an assistant on loopback."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil
from aiohttp import web

MANAGE = Path(__file__).parents[1] / "manage.py"
FINISHED = (0, 3, 4)
# These would tie a scratch installation to the real one's data, or change what is measured.
NOT_INHERITED = ("DATABASE_URL", "PLANARA_EMBEDDING_MODEL", "PLANARA_ENTAILMENT_MODEL", "PLANARA_TUNING_DIR")


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float
    output: str


def children_peak_bytes(pid: int, ended: threading.Event) -> int:
    peak = 0
    while not ended.wait(0.25):
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(child.memory_info().rss for child in psutil.Process(pid).children()))
    return peak


def measured(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Measure:
    """A whole command's wall time, and its peak memory added to that of the processes under it."""
    with tempfile.TemporaryFile("w+") as output, ThreadPoolExecutor() as pool:
        started, ended = time.perf_counter(), threading.Event()
        process = subprocess.Popen(command, env=env, stdout=output)
        children = pool.submit(children_peak_bytes, process.pid, ended)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        ended.set()
        if os.waitstatus_to_exitcode(status) not in FINISHED:
            sys.exit(f"{' '.join(map(str, command))} failed")
        output.seek(0)
        return Measure(seconds, usage.ru_maxrss / 2**10 + children.result() / 2**20, output.read())


@dataclass(frozen=True)
class Installation:
    home: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def env(self) -> dict[str, str]:
        left_out = (*NOT_INHERITED, "OPENAI_", "PLANARA_CHAT_MODEL")
        own = {name: value for name, value in os.environ.items() if not name.startswith(left_out)}
        return {**own, **self.variables, "PLANARA_HOME": str(self.home)}

    def command(self, *arguments: str) -> str:
        done = subprocess.run([sys.executable, MANAGE, *arguments], env=self.env, capture_output=True, text=True)
        if done.returncode not in FINISHED:
            sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr}")
        return done.stdout

    def measure(self, *arguments: str) -> Measure:
        return measured([sys.executable, MANAGE, *arguments], self.env)

    def configure(self, slugs: Iterable[str], queries: Iterable[dict[str, Any]], **target: Any) -> None:
        (self.home / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in queries))
        namespaces = [{"slug": slug, "queries": "queries.jsonl", "target": target} for slug in slugs]
        (self.home / "planara.json").write_text(json.dumps({"namespaces": namespaces}))
        self.command("configure", str(self.home / "planara.json"))

    def key_for(self, slug: str) -> str:
        """Creates an empty namespace, and a key to it."""
        (self.home / "planara.json").write_text(
            json.dumps({"namespaces": [{"slug": slug, "target": {"builtin": True}}]})
        )
        self.command("configure", str(self.home / "planara.json"))
        return self.command("create_api_key", "--namespace", slug).strip()

    @contextmanager
    def serving(self) -> Iterator[tuple[str, psutil.Process]]:
        """The address and the process of a real `serve`, once it answers."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, str(MANAGE), "serve", "--port", str(port)]
        with psutil.Popen(command, env=self.env, stdout=subprocess.DEVNULL) as server:
            try:
                while not _is_healthy(port):
                    if server.poll() is not None:
                        sys.exit("serve stopped")
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}", server
            finally:
                with suppress(psutil.NoSuchProcess):
                    server.terminate()

    def night(self, slug: str, *options: str) -> dict[str, Any]:
        return json.loads(self.command("nightly_eval", "--namespace", slug, "--json", *options))["runs"][0]


def _is_healthy(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


@contextmanager
def scratch_installation(**variables: str) -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as folder:
        installation = Installation(Path(folder), variables)
        try:
            yield installation
        finally:
            installation.command("database", "stop")


@contextmanager
def assistant(answer: Callable[[str], str | dict[str, Any]]) -> Iterator[str]:
    async def handle(request: web.Request) -> web.Response:
        reply = answer((await request.json())["query"])
        return web.json_response({"answer": reply} if isinstance(reply, str) else reply)

    app = web.Application()
    app.router.add_post("/", handle)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
