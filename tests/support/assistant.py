"""A scripted assistant behind a real HTTP server, and the steps that most tests of a run share."""

import asyncio
import io
import json
from collections import Counter
from dataclasses import dataclass

from aiohttp import web
from django.core.management import CommandError, call_command

from evals.domain.spec import QuerySpec
from evals.models import Query, Result
from evals.queries.store import save_queries
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.targets.store import save_target

RIGHT = "Remove the 3 bolts."
WRONG = "Remove the 4 bolts."
# No reader can tell whether a bare number meets a fact that has a unit.
TORQUE = {"expected_facts": ["25 Nm"]}
SURE, UNSURE, OFF = "Tighten it to 25 Nm.", "Tighten it to 25.", "Tighten it to 40 Nm."
BROKEN = 400
HANG = object()


class ScriptedAssistant:
    """Gives each query the replies scripted for it in turn, the last one for good. A reply is an answer, a whole
    JSON body, an HTTP status, HANG, or a function of the query that returns one of these."""

    def __init__(self):
        self.default = RIGHT
        self.delay = 0
        self.scripts = {}
        self.calls = Counter()
        self.headers = []

    def script(self, query, *replies):
        self.scripts[query] = list(replies)

    async def handle(self, request):
        query = (await request.json())["query"]
        self.calls[query] += 1
        self.headers.append(request.headers)
        replies = self.scripts.get(query, [self.default])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(query) if callable(reply) else reply
        await asyncio.sleep(3600 if reply is HANG else self.delay)
        if isinstance(reply, int):
            return web.Response(status=reply, text="no")
        return web.json_response(reply if isinstance(reply, dict) else {"answer": reply, "confidence": 0.8})


@dataclass
class Rig:
    """A namespace connected to a scripted assistant. Use it with the namespace in scope."""

    namespace: object
    assistant: ScriptedAssistant
    url: str

    @classmethod
    def connect(cls, namespace, serve):
        assistant = ScriptedAssistant()
        rig = cls(namespace, assistant, serve(assistant.handle))
        rig.set_target()
        return rig

    def set_target(self, **settings):
        save_target(namespace=self.namespace, settings={"url": self.url, **settings}, actor="test")

    def add(self, *texts, **fields):
        fields = {"status": "golden", "expected_facts": ["3 bolts"], **fields}
        edits = [(None, QuerySpec(query=text, **fields)) for text in texts]
        return save_queries(namespace=self.namespace, edits=edits, actor="test")

    def add_many(self, count, **fields):
        return self.add(*(f"q{number}" for number in range(count)), **fields)

    def edit(self, text, **fields):
        query = self.query(text)
        save_queries(namespace=self.namespace, edits=[(query, query.spec.changed(**fields))], actor="test")

    def query(self, text):
        return Query.objects.get(text=text)

    def run(self, **request):
        self.assistant.calls.clear()
        [run] = run_now(namespaces=[self.namespace], request=RunRequest(**request), actor="test")
        return run

    def lock(self, **request):
        return self.run(lock=True, accept_failures=True, **request)

    def result(self, text, **request):
        """Run, and give this query's result."""
        return Result.objects.get(run=self.run(**request), query__text=text)


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(*arguments):
    """Run a command in this process, and give what a shell would see."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except SystemExit as stop:
        code = stop.code
    except CommandError as error:
        code = error.returncode
        err.write(str(error))
    return Ran(code, out.getvalue(), err.getvalue())
