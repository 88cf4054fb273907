"""What every command shares: plain refusals, and the namespace's scope."""

import getpass
from typing import Any

from django.core.management import base

from core.errors import Refused
from tenants.models import Namespace
from tenants.scoping import within


class BaseCommand(base.BaseCommand):
    # The checks load every page of the site, which a command has no use for.
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--force-color",
    }

    @property
    def actor(self) -> str:
        return f"shell:{getpass.getuser()}"

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except Refused as error:
            raise base.CommandError(str(error)) from error

    def say(self, text: str) -> None:
        """At once, for a command that then keeps running."""
        self.stdout.write(text)
        self.stdout.flush()

    def note(self, text: str) -> None:
        """Tell the person, and keep standard output for the result."""
        self.stderr.write(text, style_func=str)


class NamespaceCommand(BaseCommand):
    """A command that works in the one namespace that `--namespace` names."""

    def add_arguments(self, parser: base.CommandParser) -> None:
        parser.add_argument("--namespace", required=True, metavar="SLUG", help="the namespace to work in")

    def handle(self, **options: Any) -> None:
        namespace = Namespace.named(options.pop("namespace"))
        with within(namespace):
            self.handle_namespace(namespace, **options)

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        raise NotImplementedError
