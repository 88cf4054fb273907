"""A run's use of pass rates: the test that it holds, and the rates that it leaves for the next night."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from django.db import connection
from django.db.models import Case, Count, F, JSONField, When

from evals.grading.attempts import Attempt
from evals.models import Query, Result, Run
from evals.rules.asking import was_cut_short
from evals.rules.chances import Chances, Record
from evals.rules.comparison import Comparison
from evals.rules.pass_rates import SequentialTest
from evals.rules.terms import STAGING_NIGHTS, Rules

# The ORM can only do this with a subquery for each row and column.
_KEEP = f"""
    UPDATE {Query._meta.db_table} query SET rates = result.rates, basis = result.basis
    FROM {Result._meta.db_table} result
    WHERE result.run_id = %s AND result.query_id = query.id
        AND result.rates IS NOT NULL AND result.attempts > 0 AND NOT result.carried
"""


def comparison_for(run: Run, rules: Rules, chances: Chances | None = None) -> Comparison:
    budget = rules.max_attempts * (STAGING_NIGHTS if run.staging else 1)
    test = SequentialTest(chances or Chances(), run.total, rules.min_attempts, budget)
    return Comparison(rules, test, locking=run.locking, staging=run.staging)


def for_stored(comparison: Comparison, log: Sequence[Attempt]) -> Comparison:
    """For answers that can't be added to."""
    return replace(comparison, test=replace(comparison.test, is_final=not was_cut_short(log)))


def fitted_chances(run: Run) -> Chances:
    """From the records before tonight, so that a fall can't excuse itself. A new query has only tonight's."""
    record = Case(
        When(entry=None, then=F("rates__whole__record")),
        default=F("rates_before__whole__record"),
        output_field=JSONField(),
    )
    records = Counter[Record]()
    rows = Result.objects.filter(run=run).annotate(record=record).order_by().values_list("record")
    for stored, count in rows.annotate(count=Count("*")):
        if stored:
            records[Record(stored.get("passed", 0), stored.get("missed", 0))] += count
    return Chances.fitted(records)


def keep_rates(run: Run) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_KEEP, [run.pk])
