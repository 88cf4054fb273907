"""The tables of queries, targets, runs, baselines and alerts."""

from evals.models import evidence  # noqa: F401 (Django must load its tables, which stay out of `__all__`)
from evals.models.alerts import Alert, AlertEvent
from evals.models.baselines import Baseline, BaselineFile, Entry
from evals.models.judgements import Entailments, Judgement
from evals.models.queries import Query, Revision, Upload
from evals.models.reviews import AnswerReview
from evals.models.runs import Result, Run, RunRules
from evals.models.schedules import Night, Schedule
from evals.models.targets import Target

__all__ = [
    "Alert",
    "AlertEvent",
    "AnswerReview",
    "Baseline",
    "BaselineFile",
    "Entailments",
    "Entry",
    "Judgement",
    "Night",
    "Query",
    "Result",
    "Revision",
    "Run",
    "RunRules",
    "Schedule",
    "Target",
    "Upload",
]
