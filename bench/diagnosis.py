"""Plant faults in real manuals, and count how many get their cause: python -m bench.diagnosis DATA_FOLDER"""

import argparse
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from django.conf import settings

import bench.inside  # noqa: F401
from bench.installation import assistant
from bench.planting import Case, Fault, Section, draw, plant
from bench.retrieval import rows
from bench.tables import split_tables
from core.errors import Refused
from diagnosis.diagnoses import diagnose_run
from diagnosis.findings import Cause
from diagnosis.fixes.approvals import approve_fix
from diagnosis.fixes.life_cycle import apply_fix, digest_of, roll_back_fix
from diagnosis.fixes.proposals import propose_fixes
from evals.domain.spec import QuerySpec, Status, normalise
from evals.models import Query, Run
from evals.queries.store import save_queries, set_status
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from evals.targets.store import save_target
from knowledge.assistant import ABSTENTION, AssistantAnswer, ask
from knowledge.documents.chunks import ChunkSettings
from knowledge.documents.store import ingest, parse_document
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning, current_tuning
from tenants.models import Namespace
from tenants.scoping import within

# What the target tells of each source. `ids` are of its own making.
STYLES = {
    "ours": ("chunk_id", "title", "text"),
    "text": ("id", "text"),
    "titles": ("title",),
    "ids": ("id",),
    "none": (),
}
OF_SEARCH = (Cause.FAULT_CODE, Cause.ONTOLOGY, Cause.RETRIEVAL)
MOST_CASES, MOST_OF_A_MEANS = 90, 4


@dataclass(frozen=True)
class Diagnosed:
    fault: Fault
    cause: str
    evidence: str
    is_mended: bool


def manuals(data: Path) -> Iterator[tuple[str, list[Section], dict[str, list[str]]]]:
    """Each as the product cuts it, with the questions that people asked of its sections."""
    for place in [*sorted((data / "manuals").iterdir()), *sorted(data.glob("retrieval/*_manual.jsonl"))]:
        sections, asked = [], defaultdict(list)
        for path in sorted(place.rglob("*.md")) if place.is_dir() else [place]:
            draft = parse_document(
                filename=path.name, data=path.read_bytes(), doc_id=path.stem, settings=ChunkSettings()
            )
            sections += [Section(one.chunk_id, one.title, one.text) for one in draft.passages]
        for row in rows(Path(str(place).replace("_manual", "_questions"))) if place.suffix == ".jsonl" else []:
            asked[row["gold_ids"][0]].append(row["query"])
        yield place.stem.lower().replace("_", "-"), sections, asked


class Trial:
    """One manual, and an outside assistant that is the built-in one behind HTTP, with the planted faults."""

    def __init__(self, namespace: Namespace, sections: list[Section], styles: list[str]) -> None:
        self.namespace, self.sections, self.styles = namespace, sections, styles
        self.faults: dict[str, Fault] = {}
        self.returned: dict[str, set[str]] = {}
        self.declined: dict[str, bool] = {}
        self.thread = ThreadPoolExecutor(1)

    def reply(self, query: str) -> dict[str, Any]:
        given = self.thread.submit(self._ask, query).result()
        self.returned[query] = {source.chunk_id for source in given.sources}
        self.declined[query] = given.answer == ABSTENTION
        fields = STYLES[random.Random(query).choice(self.styles)]
        whole = [one.model_dump() | {"id": f"n{random.Random(one.text).getrandbits(32)}"} for one in given.sources]
        answer = self.faults[query].spoil(given.answer) if query in self.faults else given.answer
        sources = [{name: source[name] for name in fields} for source in whole]
        return {"answer": answer, "sources": sources, "tuning_version": given.tuning_version}

    def _ask(self, query: str) -> AssistantAnswer:
        with within(self.namespace):
            return ask(namespace=self.namespace, query=query)

    def stage(self, cases: list[Case], faults: list[Fault], tuning: Tuning) -> Run:
        """Put the manual, the tuning and the queries in place, and run."""
        own: dict[str, Any] = {"namespace": self.namespace, "actor": "bench"}
        changed = {fault.case.section: fault.sections for fault in faults if fault.sections is not None}
        lines = [json.dumps(asdict(part)) for one in self.sections for part in changed.get(one, [one])]
        ingest(filename="manual.jsonl", data="\n".join(lines).encode(), **own)
        change_tuning(tuning=tuning, expected_version=current_tuning().version, **own)
        self.faults = {fault.case.query: fault for fault in faults}
        set_status(queries=list(Query.objects.all()), status=Status.RETIRED, **own)
        stored = {query.key: query for query in Query.objects.all()}
        specs = [
            QuerySpec(id=one.section.id + one.suffix, query=one.query, expected_facts=(one.fact,)) for one in cases
        ]
        save_queries(edits=[(stored.get(spec.id), spec.changed(status="approved")) for spec in specs], **own)
        return self.run()

    def run(self) -> Run:
        return run_now(namespaces=[self.namespace], request=RunRequest(), actor="bench")[0]

    def diagnose(self, faults: list[Fault], tuning: Tuning) -> list[Diagnosed]:
        """A fault that breaks nothing is not counted, nor more than a few by one means."""
        passed = passing(self.stage([fault.case for fault in faults], faults, tuning))
        taken: defaultdict[str, list[Fault]] = defaultdict(list)
        for fault in faults:
            query = fault.case.query
            is_hidden = self.returned[query].isdisjoint(fault.hidden) or (fault.or_declined and self.declined[query])
            if query not in passed and is_hidden:
                taken[fault.means].append(fault)
        counted = {fault.case.query: fault for some in taken.values() for fault in some[:MOST_OF_A_MEANS]}
        run = self.stage([fault.case for fault in counted.values()], faults, tuning)
        found = diagnose_run(namespace=self.namespace, run=run, actor="bench")
        mended = self.mend(run) if any(one.root_cause in OF_SEARCH for one in found) else set()
        return [
            Diagnosed(counted[one.query.text], one.root_cause, one.evidence, one.query.text in mended) for one in found
        ]

    def mend(self, run: Run) -> set[str]:
        """The queries that pass with the proposed fixes to search in force. The fixes are then undone."""
        applied = []
        for fix in propose_fixes(run=run, actor="bench").fixes:
            if fix.root_cause in OF_SEARCH:
                # One fix may leave another with nothing to mend.
                with suppress(Refused):
                    approve_fix(fix=fix, actor="bench", seen=digest_of(fix))
                    apply_fix(fix=fix, actor="bench")
                    applied.append(fix)
        mended = passing(self.run())
        for fix in reversed(applied):
            roll_back_fix(fix=fix, actor="bench")
        return mended


def passing(run: Run) -> set[str]:
    return set(run.results.filter(outcome="passed").values_list("query__text", flat=True))


def measure(trial: Trial, asked: dict[str, list[str]], chance: random.Random) -> Iterator[Diagnosed]:
    drawn = list({normalise(case.query): case for case in draw(trial.sections, asked, chance)}.values())
    chance.shuffle(drawn)
    cases = sorted(drawn, key=lambda case: not any(map(str.isdigit, case.fact)))[:MOST_CASES]
    with assistant(trial.reply) as url:
        save_target(namespace=trial.namespace, settings={"url": url}, actor="bench")
        passed = passing(trial.stage(cases, [], Tuning()))
        healthy = [case for case in cases if case.query in passed and case.section.id in trial.returned[case.query]]
        yield from trial.diagnose(plant(healthy, chance), Tuning())
        detuned = [Fault("detune search", "retrieval", case, hidden=[case.section.id]) for case in healthy]
        yield from trial.diagnose(detuned, Tuning().but(top_k=1, keyword_weight=0))
    dead = Fault("stop the target", "infrastructure", healthy[0])
    yield from trial.diagnose([dead, replace(dead, case=healthy[1])], Tuning())


def measure_tables(trial: Trial, chance: random.Random) -> Iterator[Diagnosed]:
    """Every query counts that passes with its table whole and fails with it cut, whatever search returns."""
    faults = {fault.case.query: fault for fault in split_tables(trial.sections, chance)}
    if not faults:
        return
    with assistant(trial.reply) as url:
        save_target(namespace=trial.namespace, settings={"url": url}, actor="bench")
        passed = passing(trial.stage([fault.case for fault in faults.values()], [], Tuning()))
        run = trial.stage([faults[query].case for query in sorted(passed)], list(faults.values()), Tuning())
        found = diagnose_run(namespace=trial.namespace, run=run, actor="bench")
    print(f"{trial.namespace.slug}: {len(faults)} rows asked for, {len(passed)} passed whole, {len(found)} failed cut")
    yield from (Diagnosed(faults[one.query.text], one.root_cause, one.evidence, is_mended=False) for one in found)


def report(found: list[Diagnosed]) -> None:
    counts = Counter((one.fault.cause, one.cause) for one in found)
    print(f"{'planted, and diagnosed as':26}" + "".join(f"{cause[:7]:>8}" for cause in Cause))
    for planted in list(Cause)[:-1]:
        print(f"{planted:26}" + "".join(f"{counts[planted, cause] or '.':>8}" for cause in Cause))
    for means, total in Counter(one.fault.means for one in found).items():
        print(
            f"{means:26}{sum(one.fault.means == means and one.cause == one.fault.cause for one in found):4} of {total}"
        )
    right, unknown = sum(counts[cause, cause] for cause in Cause), sum(one.cause == Cause.UNKNOWN for one in found)
    print(f"Right: {right} of {len(found)} ({right / len(found):.1%}). Unknown: {unknown}.")
    for name, causes in {**{cause.value: [cause] for cause in OF_SEARCH}, "all three": list(OF_SEARCH)}.items():
        if mended := [one.is_mended for one in found if one.fault.cause in causes]:
            print(f"Mended by the proposed fix, {name}: {sum(mended)} of {len(mended)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sources", nargs="+", choices=STYLES, default=["ours", "text", "titles"])
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="the manuals whose names start so")
    parser.add_argument("--tables", action="store_true", help="cut every table, and plant nothing else")
    parser.add_argument("--misses", action="store_true", help="print the evidence of each wrong diagnosis")
    options = parser.parse_args()
    settings.PLANARA_CHAT_MODEL = ""
    found: list[Diagnosed] = []
    for name, sections, asked in manuals(options.data):
        if not name.startswith(tuple(options.only)):
            continue
        with within(namespace := Namespace.objects.create(slug=name, name=name)):
            chance = random.Random(f"{options.seed} {name}")
            trial = Trial(namespace, sections, options.sources)
            for one in measure_tables(trial, chance) if options.tables else measure(trial, asked, chance):
                found.append(one)
                if options.misses and one.cause != one.fault.cause:
                    print(f"{name}, {one.fault.means}, as {one.cause}: {one.fault.case.query}\n{one.evidence}\n")
    if not found:
        parser.exit(1, "No planted fault made a query fail. Choose other manuals.\n")
    report(found)


if __name__ == "__main__":
    main()
