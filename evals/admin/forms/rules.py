"""The form for a namespace's run rules."""

from evals.admin.forms.schema import SchemaForm, Section
from evals.rules.terms import Rules


class RulesForm(SchemaForm):
    schema = Rules
    layout = (
        Section(
            "How often a golden query is asked",
            {
                "lock_answers": ("Answers at a lock", ""),
                "min_attempts": ("Fewest misses", ""),
                "max_attempts": ("Most answers a night", ""),
            },
        ),
        Section(
            "When to alert",
            {"confidence_drop": ("Fall in a query's confidence", ""), "pass_rate_drop": ("Fall in the pass rate", "")},
        ),
    )
