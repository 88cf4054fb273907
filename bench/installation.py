"""What the benchmarks share: a scratch installation driven by the real command, and an assistant on loopback."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

MANAGE = Path(__file__).parents[1] / "manage.py"
FINISHED = (0, 3, 4)


@dataclass(frozen=True)
class Installation:
    home: Path

    @property
    def env(self) -> dict[str, str]:
        own = {name: value for name, value in os.environ.items() if not name.startswith(("DATABASE_URL", "OPENAI_"))}
        return {**own, "PLANARA_HOME": str(self.home)}

    def command(self, *arguments: str) -> str:
        done = subprocess.run([sys.executable, MANAGE, *arguments], env=self.env, capture_output=True, text=True)
        if done.returncode not in FINISHED:
            sys.exit(f"{' '.join(arguments)} failed:\n{done.stderr}")
        return done.stdout

    def configure(self, slugs: Iterable[str], queries: Iterable[dict[str, Any]], **target: Any) -> None:
        (self.home / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in queries))
        namespaces = [{"slug": slug, "queries": "queries.jsonl", "target": target} for slug in slugs]
        (self.home / "planara.json").write_text(json.dumps({"namespaces": namespaces}))
        self.command("configure", str(self.home / "planara.json"))

    def night(self, slug: str, *options: str) -> dict[str, Any]:
        return json.loads(self.command("nightly_eval", "--namespace", slug, "--json", *options))["runs"][0]


@contextmanager
def scratch_installation() -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as folder:
        installation = Installation(Path(folder))
        try:
            yield installation
        finally:
            installation.command("database", "stop")


@contextmanager
def assistant(answer: Callable[[str], str]) -> Iterator[str]:
    async def handle(request: web.Request) -> web.Response:
        return web.json_response({"answer": answer((await request.json())["query"])})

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
