"""`test_target`: ask the assistant one question, and show what was sent, what came back and what was read."""

import sys
from collections.abc import Iterator
from textwrap import indent
from typing import Any

from django.core.management.base import CommandParser

from core.errors import ExitCode
from core.text import one_line, printable
from evals.models import Target
from evals.targets.probe import Probe, probe_target
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Ask the assistant one question, and show the request, the raw reply and what was read from it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--target", default=Target.DEFAULT, metavar="NAME", help="one of the namespace's targets")
        parser.add_argument("--query", default="", metavar="TEXT", help="what to ask; by default, a stored query")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        probe = probe_target(namespace=namespace, name=options["target"], query=options["query"])
        self.stdout.write(printable("\n".join(_lines(probe))))
        if probe.reply.error:
            sys.exit(ExitCode.COULD_NOT_TELL)


def _lines(probe: Probe) -> Iterator[str]:
    reply = probe.reply
    yield from ("=== Request ===", indent(probe.request, "  "), "")
    yield from ("=== Raw reply ===", indent(probe.response.replace("\r\n", "\n") or "Nothing came back.", "  "), "")
    yield "=== What was read ==="
    if reply.answer:
        yield f"  Answer:     {indent(reply.answer, ' ' * 14).lstrip()}"
    if reply.error:
        yield f"  Error:      {reply.error}"
    else:
        yield f"  Confidence: {'none' if reply.confidence is None else reply.confidence}"
        names = "; ".join(one_line(source.name or source.text, 80) for source in reply.sources)
        yield f"  Sources:    {names or 'none'}"
        yield f"  Latency:    {reply.latency_ms} ms"
    if probe.suggestions:
        yield from ("", "=== Settings that look right ===")
        yield from (f"  {found.setting}: {found.path}    # finds: {found.found}" for found in probe.suggestions)
    yield from ("", "No answer could be read." if reply.error else "The connection works.")
