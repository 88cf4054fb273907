"""A small diagnostic template."""

from knowledge.troubleshooting.formats import read_trees
from knowledge.troubleshooting.templates import save

OVERHEATING = """
name: overheating
symptoms: [The engine overheats at idle]
telemetry: [coolant_c > 100]
nodes:
  pilot:
    check: Is pilot water flowing?
    findings: {No water comes out.: intake, A steady stream flows.: thermostat}
  intake:
    check: Is the intake blocked?
    findings: {yes: blocked, no: impeller}
  thermostat: {cause: stuck thermostat, repair: Replace the thermostat.}
  blocked: {cause: blocked intake, repair: Clear the intake screen.}
  impeller: {cause: worn impeller, repair: Replace the impeller.}
"""


def tree_of(text=OVERHEATING, **changes):
    [tree] = read_trees(text.encode(), filename="t.yaml")
    return type(tree).model_validate(tree.model_dump() | changes)


def add_template(namespace, text=OVERHEATING, draft=False, **changes):
    return save(namespace=namespace, tree=tree_of(text, **changes), actor="test", origin="Test", draft=draft).template
