"""A lease on a run. Every write names it, so a holder that was taken for dead can change nothing."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from evals.models import Run
from evals.runs.requests import RunRequest, Snapshot
from evals.scoring.outcomes import Rules

LEASE = timedelta(seconds=12)
RENEW_EVERY_S = 2.0


class LeaseLost(Exception):
    """The run was cancelled, or another process took it over."""


@dataclass(frozen=True)
class Claim:
    run: Run
    lease: UUID
    request: RunRequest
    snapshot: Snapshot
    resumed: bool

    @property
    def rules(self) -> Rules:
        return self.snapshot.rules

    @property
    def held(self) -> QuerySet[Run]:
        return Run.objects.filter(pk=self.run.pk, lease=self.lease, state=Run.State.RUNNING)

    def renew(self, *, progressed: bool = False) -> None:
        """Inside a transaction, this also keeps others off the run until it commits."""
        # The database's clock, which is the only one that all machines share.
        if not self.held.update(lease_until=Now() + LEASE, **({"deaths": 0} if progressed else {})):
            raise LeaseLost

    def pause(self) -> None:
        """Hand the run to the next worker."""
        self.held.update(lease=None, lease_until=Now())

    def cut_off(self) -> None:
        """Leave the run as a kill would, without the wait for the lease to lapse."""
        self.held.update(lease_until=Now())
