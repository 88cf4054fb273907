"""The actions that a fix can take. To add one, subclass `Action` or `TuningAction` and list it in `FOR_CAUSE`."""

from diagnosis.findings import Cause
from diagnosis.fixes.actions.base import Action
from diagnosis.fixes.actions.documents import AddHypotheticalQuestions, RechunkDocument, RequestDocument
from diagnosis.fixes.actions.expectations import UpdateExpectedFacts
from diagnosis.fixes.actions.handover import Advise, ChangeSetting
from diagnosis.fixes.actions.tuning import AddFaultCode, AddOntologyAssociation, AdjustRetrieval, AmendPrompt
from diagnosis.models import Fix

# The actions for each root cause, in the order they are tried. The first that yields a fix is proposed.
FOR_CAUSE: dict[str, tuple[type[Action], ...]] = {
    Cause.GENERATION: (AmendPrompt,),
    Cause.WRONG_EXPECTATION: (UpdateExpectedFacts,),
    Cause.CHUNKING: (RechunkDocument,),
    Cause.CONTENT_GAP: (RequestDocument,),
    Cause.FAULT_CODE: (AddFaultCode,),
    Cause.ONTOLOGY: (AddOntologyAssociation,),
    Cause.RETRIEVAL: (AdjustRetrieval, AddHypotheticalQuestions),
}
# The actions on the team's own assistant, whatever the cause.
HANDED_OVER: dict[str, type[Action]] = {action.NAME: action for action in (ChangeSetting, Advise)}
ACTIONS = {action.NAME: action for actions in FOR_CAUSE.values() for action in actions} | HANDED_OVER


def action_of(fix: Fix) -> Action:
    return ACTIONS[fix.proposed_action].model_validate(fix.details)
