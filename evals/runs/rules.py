"""Saves the rules that a namespace's runs go by."""

from django.db import transaction

from evals.models import RunRules
from evals.rules.terms import Rules
from tenants import audit
from tenants.models import Namespace


@transaction.atomic
def save_rules(*, namespace: Namespace, rules: Rules, actor: str) -> None:
    namespace.lock()
    before = dict(RunRules.current())
    changes = [f"{name} from {before[name]} to {value}" for name, value in rules if value != before[name]]
    RunRules.objects.update_or_create(namespace=namespace, defaults={"values": rules.model_dump(exclude_defaults=True)})
    if changes:
        audit.record(namespace=namespace, actor=actor, action="rules_saved", summary=f"Changed {', '.join(changes)}.")
