"""Runs as JUnit XML, which CI servers show as a list of tests."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from core.database import in_pages
from core.text import printable
from evals.domain.outcomes import AlertType, Change, Outcome
from evals.domain.spec import Status
from evals.models import Result, Run
from evals.reports.data import results_of
from tenants.scoping import within

COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
OF_THE_RUN = {
    AlertType.UNSUPPORTED_CLAIMS: ("Answers keep to their sources", "failure"),
    AlertType.STALE_QUERIES: ("Queries expect what the manual says", "error"),
}


def junit_xml(runs: Iterable[Run]) -> bytes:
    root = Element("testsuites", name="Planara Eval")
    for run in runs:
        suite = SubElement(root, "testsuite", name=run.namespace.slug, id=str(run.pk))
        _add_properties(suite, _properties(run))
        with within(run.namespace):
            suite.extend(_case(run, result) for result in in_pages(results_of(run)))
        # No one query fails for these, so without a case of its own the report would be green.
        for alert in run.alerts:
            if alert.type in OF_THE_RUN:
                name, tag = OF_THE_RUN[alert.type]
                case = SubElement(suite, "testcase", classname=run.namespace.slug, name=name)
                SubElement(case, tag, message=alert.message, type=alert.type)
        # An empty or broken run must not read as a green one.
        if run.state != Run.State.COMPLETE or suite.find("testcase") is None:
            why = run.note or " ".join(alert.message for alert in run.alerts) or "The run did not complete."
            case = SubElement(suite, "testcase", classname=run.namespace.slug, name="The run completes")
            SubElement(case, "error", message=printable(why))
    for element in (root, *root):
        element.attrib.update({name: str(sum(1 for _ in element.iter(tag))) for name, tag in COUNTED.items()})
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True)


def _properties(run: Run) -> list[tuple[str, str]]:
    summary = run.summary
    named = [(f"finding.{one.kind}", str(one)) for one in summary.findings]
    named += [("guarded", str(summary.guarded))] if summary.guarded else []
    named += [(f"by_tag.{tag}", f"{one.passed} of {one.total} passed") for tag, one in sorted(summary.by_tag.items())]
    usage = summary.usage.model_dump(include={"input_tokens", "output_tokens", "cost"}, exclude_none=True)
    named += [(f"usage.{name}", str(value)) for name, value in usage.items()]
    return named + [("unmatched_row", row) for row in (run.recorded.unmatched_rows if run.recorded else ())]


def _add_properties(element: Element, named: list[tuple[str, str]]) -> None:
    if named:
        SubElement(element, "properties").extend(
            Element("property", name=printable(name), value=printable(value)) for name, value in named
        )


def _case(run: Run, result: Result) -> Element:
    case = Element(
        "testcase",
        classname=f"{run.namespace.slug}.{result.status}",
        name=printable(result.revision.title),
        time=f"{(result.latency_ms or 0) / 1000:.3f}",
    )
    if result.outcome == Outcome.FLAKY and not result.has_fallen:
        SubElement(case, "system-out").text = f"Flaky: passed on answer {result.first_pass}."
    elif result.outcome != Outcome.PASSED or result.has_fallen:
        missed = [f"{check.expected}: {check.reason}" for check in result.misses]
        missed += filter(None, [result.rate_change])
        is_regression = result.change == Change.REGRESSION
        is_unsure = result.outcome == Outcome.UNSURE and not is_regression
        tag = "failure" if result.outcome == Outcome.FAILED or is_regression else "error"
        # A query on trial is not trusted yet, and must not turn a build red.
        problem = SubElement(case, "skipped" if result.status == Status.TRIAL else tag)
        problem.attrib = {
            "message": printable(result.error or "; ".join(missed)),
            "type": Outcome.UNSURE if is_unsure else result.change or result.outcome,
        }
        problem.text = printable(result.typical.reply.answer)
    return case
