"""Starts real services on loopback, and drives the real command against them."""

import json
import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2
from aiohttp import web

from planara_eval.database.server import cache_folder
from tests.support.embeddings import FakeEmbeddings
from tests.support.processes import start, wait_until
from tests.support.products import stream

ENVIRONMENTS = cache_folder() / "interop"
# A first start may have to install the service.
START_S = 900


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def running(command, *, folder, env, ready_url):
    log = folder / "service.log"
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=inherited | env, stdout=output, stderr=output, start_new_session=True
        )

    def is_ready():
        assert process.poll() is None, f"The service stopped:\n{log.read_text()[-3000:]}"
        with suppress(httpx2.TransportError):
            return client.get(ready_url).is_success

    try:
        with httpx2.Client(trust_env=False) as client:
            wait_until(is_ready, START_S)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def planara(*arguments, exits=0):
    process = start(*arguments, env={})
    output, errors = process.communicate()
    assert process.returncode == exits, output + errors
    return output


def nightly(slug, *options, exits=0):
    """The run's results, by query."""
    [run] = json.loads(planara("nightly_eval", "--namespace", slug, "--json", *options, exits=exits))["runs"]
    return {result["query"]: result for result in run["results"]}


def regressions(results):
    return {query for query, result in results.items() if result["change"] == "regression"}


class ContextReader:
    """An OpenAI-compatible model that knows nothing. It quotes a line of the <source> tags that it is sent."""

    def __init__(self):
        self.finish_reason = "stop"
        self.requests = []
        self.handle = FakeEmbeddings(otherwise=self._chat).handle

    async def _chat(self, request):
        if request.path == "/v1/models":
            return web.json_response({"object": "list", "data": [{"id": "reader", "object": "model"}]})
        self.requests.append(body := await request.json())
        message = {"role": "assistant", "content": self._answer([turn["content"] for turn in body["messages"]])}
        reply = {"id": "reply-1", "created": 0, "model": body["model"]}
        if body.get("stream"):
            choices = [{"delta": message}, {"delta": {}, "finish_reason": self.finish_reason}]
            events = [reply | {"choices": [{"index": 0, **choice}]} for choice in choices]
            return stream([*events, "data: [DONE]\n\n"])
        choice = {"index": 0, "message": message, "finish_reason": self.finish_reason}
        usage = {"prompt_tokens": 90, "completion_tokens": 10, "total_tokens": 100}
        return web.json_response(reply | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def _answer(self, turns):
        context = "\n".join(
            re.findall(r'<source [^>]*(?:name|resource-id)="[^>]*>(.*?)</source>', "\n".join(turns), re.DOTALL)
        )
        asked = _words(turns[-1].splitlines()[-1])
        lines = re.findall(r"^[^#\n].*", context, re.MULTILINE)
        return max(lines, key=lambda line: len(asked & _words(line)), default="I was given no manual.").strip(" *")


def _words(text):
    return set(re.findall(r"\w{3,}", text.lower()))
