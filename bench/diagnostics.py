"""Makes diagnostic queries from FloDial's charts, and asks them of right, faulty and prose-only assistants."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import bench.inside  # noqa: F401

# isort: split
from asgiref.sync import async_to_sync

from bench import dialogues
from evals.domain.attempts import Attempt
from evals.domain.replies import Diagnostic, Question, Reply
from evals.domain.spec import QuerySpec, Status
from evals.grading.checks import grade
from evals.models import Query
from evals.queries.store import set_status
from evals.runs.asking import converse
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.targets.store import save_target
from knowledge.troubleshooting.templates import import_templates
from sampling.diagnostic_queries import sample_templates
from tenants.models import Namespace
from tenants.scoping import within
from tests.support import diagnosticians


@dataclass
class Scripted:
    spec: QuerySpec
    fault: str
    in_prose: bool
    concurrency: int = 1

    async def ask(self, question: Question) -> Reply:
        body = diagnosticians.reply(self.spec.as_json()["scenario"], self.fault, len(question.history) // 2)
        return Reply(body["answer"], diagnostic=None if self.in_prose else Diagnostic(**body["diagnostic"]))

    def give_another_chance(self) -> None:
        pass


def attempt(spec: QuerySpec, fault: str = "", *, in_prose: bool = False) -> Attempt:
    assert spec.scenario
    return grade(spec, async_to_sync(converse)(Scripted(spec, fault, in_prose), Question(spec.query), spec.scenario))


def built_in(namespace: Namespace) -> Iterator[str]:
    save_target(namespace=namespace, settings={"builtin": True}, actor="bench")
    set_status(namespace=namespace, queries=list(Query.objects.all()), status=Status.TRIAL, actor="bench")
    [run] = run_now(namespaces=[namespace], request=RunRequest(), actor="bench")
    whole = [one for one in run.results.all() if [check.passed for check in one.first.checks] == [True] * 4]
    yield f"The built-in assistant meets all four checks in {len(whole)} of {run.total}"
    for result in run.results.exclude(outcome="passed"):
        yield f"  {result.query.key}: {result.error or result.first.first_fault}"


def scripted(specs: list[QuerySpec]) -> Iterator[str]:
    for name, in_prose in (("with no fault", False), ("with no fault, in prose", True)):
        passed = sum(bool(attempt(spec, in_prose=in_prose).passed) for spec in specs)
        yield f"Scripted, {name}: passes {passed} of {len(specs)}"
    for fault, kind in diagnosticians.FAULTS.items():
        able = [spec for spec in specs if diagnosticians.can_show(fault, spec.as_json()["scenario"])]
        missed = [{check.kind for check in attempt(spec, fault).misses} for spec in able]
        caught, alone = sum(kind in kinds for kinds in missed), missed.count({kind})
        yield f"Scripted, {fault}: fails {kind} in {caught} of {len(able)}, and nothing else in {alone}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds diagnostics/")
    folder = parser.parse_args().data / "diagnostics"
    namespace = Namespace.objects.create(slug="bench", name="Bench")
    with within(namespace):
        charts = [(path.name, path.read_bytes()) for path in sorted((folder / "charts").glob("*.json"))]
        import_templates(namespace=namespace, files=charts, actor="bench")
        print(*sample_templates(), *built_in(namespace), sep="\n")
        print(*scripted([query.spec for query in Query.objects.all()]), sep="\n")
    print("\nThe agents' turns, by their labels, and what each was taken for", *dialogues.replay(folder), sep="\n")
    print("\nEvery second dialogue, from the second", *dialogues.replay(folder, rows=slice(1, None, 2)), sep="\n")


if __name__ == "__main__":
    main()
