"""How far an unfinished run has come, and whether anything is working on it."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count
from django.db.models.functions import Now
from django.utils import timezone

from evals.models import Result, Run
from evals.rules.summary import Tally

# A worker is woken as a run is queued, so this is already long.
PATIENCE = timedelta(seconds=20)


@dataclass(frozen=True)
class Progress:
    tally: Tally
    total: int
    # Failed or in error so far, and to be asked again before they count.
    doubtful: int
    # Queued behind a run that is going on.
    behind_another: bool
    # Nothing has taken it, or whatever held it has gone.
    unattended: bool

    @property
    def left(self) -> int:
        return self.total - self.tally.total


def progress_of(run: Run) -> Progress:
    tally = Tally()
    counts = dict(Result.objects.filter(run=run).order_by().values_list("outcome").annotate(count=Count("*")))
    doubtful = counts.pop("", 0)
    for outcome, count in counts.items():
        tally.add(outcome, count)
    attended = Run.objects.filter(state=Run.State.RUNNING, lease_until__gt=Now() - PATIENCE)
    if run.state == Run.State.QUEUED:
        behind = not run.staging and attended.filter(staging=False).exists()
        return Progress(tally, run.total, doubtful, behind, not behind and timezone.now() - run.created_at > PATIENCE)
    return Progress(
        tally, run.total, doubtful, False, run.state == Run.State.RUNNING and not attended.filter(pk=run.pk).exists()
    )
