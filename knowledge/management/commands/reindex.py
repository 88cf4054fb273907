"""`reindex`: embed a namespace again, after a change of embedding model."""

from typing import Any

from rich.console import Console
from rich.progress import Progress

from core.text import counted
from integrations.embeddings import model_name
from knowledge.search.index import reindex
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Embed all chunks and questions with the embedding model that is now set, and swap the vectors at once."

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Embedding", total=None)
            count = reindex(
                namespace=namespace, progress=lambda done, total: bar.update(task, completed=done, total=total)
            )
        self.stdout.write(f"{namespace.slug}: embedded {counted(count, 'text')} with {model_name()}.")
