"""The workers' job of carrying out runs."""

from evals import heartbeats
from evals.models import Run
from evals.runs.claiming import CUT_OFF_BY_HAND
from evals.runs.driving import Watcher, work_on_due_runs
from evals.runs.requests import JOB
from tenants import work
from tenants.scoping import across_namespaces

LOOK_AGAIN_S = 3.0


class UntilStopped(Watcher):
    def wants_to_stop(self) -> bool:
        return work.stopping()


def carry_out_runs() -> None:
    # Beforehand too: if this worker dies, another takes over as the leases lapse, and not a tick later.
    _come_back(after_s=LOOK_AGAIN_S)
    work_on_due_runs(seconds=work.SLICE_S, watcher=UntilStopped())
    _come_back(after_s=1)
    work.enqueue(heartbeats.JOB)


def _come_back(*, after_s: float) -> None:
    with across_namespaces():
        if Run.objects.filter(state__in=Run.UNFINISHED).exclude(CUT_OFF_BY_HAND).exists():
            work.enqueue(JOB, after_s=after_s)
