"""The form for a namespace's run rules."""

from evals.admin.forms.schema import SchemaForm, Section
from evals.rules.terms import Rules


class RulesForm(SchemaForm):
    schema = Rules
    layout = (
        Section(
            "Asking again before a golden query counts as failed",
            {"min_attempts": ("Fewest answers", ""), "max_attempts": ("Most answers", "")},
        ),
        Section(
            "When to alert",
            {"confidence_drop": ("Fall in a query's confidence", ""), "pass_rate_drop": ("Fall in the pass rate", "")},
        ),
    )
