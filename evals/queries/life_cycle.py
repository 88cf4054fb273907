"""Which status a query may take. `editing.save_queries` asks here before every write."""

from evals.models import Query
from evals.queries.spec import OFFICIAL, RUNS_NIGHTLY, QuerySpec
from integrations.provider.chat import has_chat_model
from tenants.text import one_line

BY_PEOPLE = ("manual", "import")
# The actor of the edits that sampling makes to its own candidates.
SAMPLER = "sampling"


def can_be_checked(spec: QuerySpec) -> bool:
    return spec.has_rule_checks or (bool(spec.rubric) and has_chat_model())


def owes_trial(query: Query) -> bool:
    """Whether it was generated and isn't running. One that has been retired owes its trial again."""
    return query.origin not in BY_PEOPLE and query.status not in RUNS_NIGHTLY


def objection(query: Query, spec: QuerySpec) -> str:
    """Why the query, as it is stored, may not become `spec`. Blank if it may. A new query has version 0."""
    if spec.status not in RUNS_NIGHTLY:
        return ""
    if not can_be_checked(spec):
        why = f"has nothing to check, so it can't be {spec.status}. Add a fact."
    elif owes_trial(query) and not query.version:
        why = "was generated, so it starts pending. Put it on trial from there."
    elif owes_trial(query) and spec.status in OFFICIAL:
        why = f"was generated, so it can't go from {query.status} to {spec.status}. Put it on trial first."
    else:
        return ""
    return f"“{one_line(spec.query, 100)}” {why}"
