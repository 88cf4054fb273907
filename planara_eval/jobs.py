"""The table of background jobs, and the tick: the one django-q2 schedule, which enqueues them all each minute."""

import logging
from collections.abc import Callable
from functools import partial

from django.db import connection, transaction
from django_q.models import Schedule

from core import timeouts
from core.database import UNREACHABLE
from diagnosis import calibration, diagnoses
from diagnosis.fixes import tasks as fix_tasks
from diagnosis.fixes import worker as fixes
from evals import baseline_files, run_tasks, schedules
from evals.queries import tasks as query_tasks
from evals.runs import worker as runs
from evals.runs.requests import JOB as RUNS
from evidence import comparisons
from evidence import tasks as evidence_tasks
from integrations.channels import deliveries
from jobs import queue, tasks
from jobs.lanes import run_in_lanes
from jobs.queue import Job
from knowledge import questions
from knowledge.documents import tasks as document_tasks
from knowledge.documents import uploads
from knowledge.troubleshooting import extraction
from planara_eval.operations import retention
from sampling import complaints, coverage, diagnostic_queries, documents, stale
from sampling.screening import worker as screening
from sampling.traffic import turn_files

logger = logging.getLogger(__name__)

# The kinds of long work that pages hand over. A kind's name is stored, so never rename one.
TASKS = fix_tasks.TASKS | query_tasks.TASKS | baseline_files.TASKS | document_tasks.TASKS | coverage.TASKS
TASKS |= run_tasks.TASKS | diagnoses.TASKS | evidence_tasks.TASKS | turn_files.TASKS
# Each function finds its own due rows, so a task that is lost or repeated does no harm.
JOBS: dict[Job, Callable[[], None]] = {
    schedules.JOB: schedules.start_due_runs,
    RUNS: runs.carry_out_runs,
    schedules.HEARTBEAT_JOB: schedules.ping_due,
    comparisons.JOB: comparisons.send_due,
    uploads.JOB: uploads.ingest_due,
    documents.JOB: documents.sample_due,
    stale.JOB: stale.flag_due,
    deliveries.JOB: deliveries.send_due,
    questions.JOB: questions.generate_due,
    extraction.JOB: extraction.extract_due,
    diagnostic_queries.JOB: diagnostic_queries.sample_due,
    calibration.JOB: calibration.calibrate_due,
    complaints.JOB: complaints.follow_up,
    screening.JOB: screening.screen_due,
    diagnoses.JOB: diagnoses.diagnose_due,
    fixes.JOB: fixes.attend_to_fixes,
    tasks.JOB: partial(tasks.carry_out_due, TASKS),
    retention.JOB: retention.prune_due,
}
# Jobs that leave work for others, which then start without waiting for the tick.
FOLLOW_UPS = {
    RUNS: [diagnoses.JOB, schedules.HEARTBEAT_JOB],
    diagnoses.JOB: [fixes.JOB],
    uploads.JOB: [documents.JOB, stale.JOB, extraction.JOB, complaints.JOB],
}
BUSY_DELAY_S = 2.0
TICK_LOCK = 0x7469636B


def perform(name: str) -> None:
    """The task that django-q2 runs for every job."""
    job = {job.name: job for job in JOBS}[name]
    try:
        with timeouts.limited(timeouts.JOB), queue.only_worker(job) as is_only:
            if is_only and not queue.stopping():
                run_in_lanes(job, partial(_do, job))
            else:
                job.enqueue(after_s=BUSY_DELAY_S)
    except UNREACHABLE as error:
        # The next tick enqueues it in any case.
        logger.error("The job %s will be tried again. %s", name, timeouts.explain_outage(error, to_operator=True))
        if isinstance(error, timeouts.Busy):
            job.enqueue(after_s=queue.BUSY_RETRY_S)


def _do(job: Job) -> None:
    JOBS[job]()
    for follow_up in FOLLOW_UPS.get(job, ()):
        follow_up.enqueue()


def tick() -> None:
    for job in JOBS:
        job.enqueue()


@transaction.atomic
def start_ticking() -> None:
    """Create the schedule if needed, and tick now, since django-q2 first looks at it after half a minute."""
    with connection.cursor() as cursor:
        # Its table has no unique name, and two clusters may start at once.
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [TICK_LOCK])
    values = {"func": f"{__name__}.{tick.__name__}", "schedule_type": Schedule.MINUTES, "minutes": 1, "repeats": -1}
    Schedule.objects.update_or_create(name="tick", defaults=values)
    tick()
