"""The steps of the loop of fixes, as a person at the shell takes them."""

from diagnosis.models import Fix
from evals.targets.store import save_target
from tests.support.assistant import command
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS

WINTERIZE, BOLTS, CODE = "How do I winterize it?", "How do I remove the thermostat?", "What do I do about E-102?"


def improve(*flags):
    return command("eval_improve", "--namespace", "acme", *flags)


def use_builtin(rig):
    save_target(namespace=rig.namespace, settings={"builtin": True}, actor="test")


def stock(rig):
    """A manual, a query that passes, and one in a word that the manual lacks."""
    shelve(rig.namespace, SECTIONS)
    rig.add(BOLTS)
    rig.add(WINTERIZE, expected_facts=["drain the vapor separator"])


def proposed(rig):
    """Run and propose. Gives the fixes that await review, by action."""
    rig.run()
    ran = improve("--propose")
    assert ran.code == 0, ran.err
    return {fix.proposed_action: fix for fix in Fix.objects.filter(status="pending_review")}


def carry_out(fix, *flags):
    ran = improve("--approve", fix, "--apply", *flags)
    fix.refresh_from_db()
    return ran
