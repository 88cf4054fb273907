from diagnosis.findings import AgentStep, AgentTrace, Findings, MissedCheck
from diagnosis.models import Diagnosis
from evals.models import Result


def populate(namespace, mark):
    result = Result.objects.filter(change="regression", query__key=mark).latest("pk")
    miss = MissedCheck(kind="fact", expected=mark, reason=mark, cause="content_gap")
    trace = AgentTrace(model=mark, tokens=9, steps=[AgentStep(tool="search", given=mark, gave=mark)], ending=mark)
    Diagnosis.objects.create(
        namespace=namespace,
        result=result,
        query=result.query,
        requested_by=mark,
        state="done",
        root_cause="content_gap",
        evidence=f"{mark}\n{mark}",
        probed=Findings(query=mark, misses=[miss], missing_terms=[mark], documents=1).model_dump(mode="json"),
        trace=trace.model_dump(mode="json"),
    )
