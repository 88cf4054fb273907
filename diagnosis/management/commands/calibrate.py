"""`calibrate`: measure search with and without hypothetical questions, and set their weight."""

from typing import Any

from diagnosis.calibration import calibrate_now
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Measure recall on the namespace's own queries with and without hypothetical questions; set their weight."

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        outcome = calibrate_now(namespace=namespace, actor=self.actor)
        if outcome.recalls:
            self.stdout.write(f"Weight  Recall@1  {f'Recall@{outcome.k}':>9}    MRR  Better  Worse")
        for row in outcome.recalls:
            self.stdout.write(
                f"{row.weight:6g}  {row.at_1:8.3f}  {row.at_k:9.3f}  {row.reciprocal_rank:.3f}  {row.better:6}  "
                f"{row.worse:5}{'  chosen' if row.weight == outcome.weight else ''}"
            )
        self.stdout.write(outcome.verdict)
