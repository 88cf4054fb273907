"""`list_baselines`: the history of a namespace's locks."""

from typing import Any

from core.text import one_line
from evals.models import Baseline
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "List every baseline that was locked, the current one first."

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        lines = [
            one_line(
                f"{b}: {b.passed} of {b.total} passed; locked {b.locked_at:%Y-%m-%d %H:%M} by {b.locked_by}. {b.note}"
            )
            for b in Baseline.objects.all()
        ]
        self.stdout.write("\n".join(lines) or "No baseline has been locked yet.")
