"""Stale facts as a run sees them: `evals.staleness.Manuals`."""

from collections.abc import Iterator

from evals.rules.summary import Stale
from sampling.models import StaleFact
from sampling.stale.finding import flag_in_steps, flag_stale
from tenants.models import Namespace


class FlaggedManuals:
    def compare(self, namespace: Namespace) -> Iterator[None]:
        return flag_in_steps(namespace)

    def stale_facts(self, namespace: Namespace) -> list[Stale]:
        flag_stale(namespace)
        return [Stale(query_id=flag.query_id, fact=flag.fact, new_fact=flag.new_fact) for flag in StaleFact.open()]
