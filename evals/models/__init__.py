"""The tables of queries, targets, runs, baselines and alerts."""

from evals.models.alerts import Alert, AlertEvent
from evals.models.baselines import Baseline, BaselineFile, Entry
from evals.models.queries import Query, Revision, Upload
from evals.models.run_settings import Night, Pace, RunRules, Schedule, Target
from evals.models.runs import Result, Run
from evals.models.verdicts import AnswerReview, Entailments, Judgement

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
    "Pace",
    "Query",
    "Result",
    "Revision",
    "Run",
    "RunRules",
    "Schedule",
    "Target",
    "Upload",
]
