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
from bench.own_index import DECLINED, OwnIndex
from bench.planting import Case, Fault, Section, draw, plant
from bench.retrieval import rows
from bench.tables import change_cells, split_tables
from core.errors import Refused
from diagnosis.diagnoses import diagnose_run, failures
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
MOST_CASES, MOST_OF_A_MEANS = 60, 4
MOST_ROWS = 16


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
    """One manual, and an assistant behind HTTP: the built-in one or, with `is_outside`, one with its own index."""

    def __init__(
        self, namespace: Namespace, sections: list[Section], styles: list[str], *, is_outside: bool, mends: bool
    ) -> None:
        self.namespace, self.sections, self.styles = namespace, sections, styles
        self.is_outside, self.mends = is_outside, mends and not is_outside
        self.index = OwnIndex(sections)
        self.faults: dict[str, Fault] = {}
        self.returned: dict[str, set[str]] = {}
        self.declined: dict[str, bool] = {}
        self.thread = ThreadPoolExecutor(1)

    def reply(self, query: str) -> dict[str, Any]:
        tuning = {}
        if self.is_outside:
            answer, found = self.index.ask(query)
        else:
            given = self.thread.submit(self._ask, query).result()
            answer, found = given.answer, [Section(one.chunk_id, one.title, one.text) for one in given.sources]
            tuning = {"tuning_version": given.tuning_version}
        self.returned[query] = {source.id for source in found}
        self.declined[query] = answer in (ABSTENTION, DECLINED)
        fields = STYLES[random.Random(query).choice(self.styles)]
        whole = [
            asdict(one) | {"chunk_id": one.id, "id": f"n{random.Random(one.text).getrandbits(32)}"} for one in found
        ]
        answer = self.faults[query].spoil(answer) if query in self.faults else answer
        return {"answer": answer, "sources": [{name: one[name] for name in fields} for one in whole], **tuning}

    def _ask(self, query: str) -> AssistantAnswer:
        with within(self.namespace):
            return ask(namespace=self.namespace, query=query)

    def stage(self, cases: list[Case], faults: list[Fault], tuning: Tuning) -> Run:
        """Put the manual, the tuning and the queries in place, and run."""
        own: dict[str, Any] = {"namespace": self.namespace, "actor": "bench"}
        changed = {fault.case.section: fault.sections for fault in faults if fault.sections is not None}
        manual = [part for one in self.sections for part in changed.get(one, [one])]
        edition = [Section("cover", "Cover", "Second edition"), *(one for fault in faults for one in fault.edition)]
        for name, sections in (("manual", manual), ("edition-2", edition)):
            lines = "\n".join(json.dumps(asdict(one)) for one in sections)
            ingest(filename=f"{name}.jsonl", data=lines.encode(), **own)
        dropped = {fault.case.section for fault in faults if fault.is_dropped}
        self.index = OwnIndex([one for one in (*edition, *manual) if one not in dropped])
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
        run = self.stage([fault.case for fault in faults], faults, tuning)
        failed = set(failures(run).values_list("query__text", flat=True))
        taken: defaultdict[str, list[Fault]] = defaultdict(list)
        for fault in faults:
            query = fault.case.query
            is_hidden = self.returned[query].isdisjoint(fault.hidden) or (fault.or_declined and self.declined[query])
            if query in failed and is_hidden:
                taken[fault.means].append(fault)
        counted = {fault.case.query: fault for some in taken.values() for fault in some[:MOST_OF_A_MEANS]}
        if not counted:
            return []
        run = self.stage([fault.case for fault in counted.values()], faults, tuning)
        found = diagnose_run(namespace=self.namespace, run=run, actor="bench")
        mended = self.mend(run) if self.mends and any(one.root_cause in OF_SEARCH for one in found) else set()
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
        if trial.is_outside:
            hidden = [Fault("drop it from the index", "retrieval", case, is_dropped=True) for case in healthy[:6]]
        else:
            hidden = [Fault("detune search", "retrieval", case, hidden=[case.section.id]) for case in healthy]
        yield from trial.diagnose(hidden, Tuning() if trial.is_outside else Tuning().but(top_k=1, keyword_weight=0))
        yield from measure_tables(trial, change_cells(trial.sections, chance))
        yield from measure_tables(trial, split_tables(trial.sections, chance))
    dead = Fault("stop the target", "infrastructure", healthy[0])
    yield from trial.diagnose([dead, replace(dead, case=healthy[1])], Tuning())


def measure_tables(trial: Trial, planted: Iterator[Fault]) -> list[Diagnosed]:
    """Of the queries that pass with the tables as they were, and from their own section."""
    faults = list({normalise(fault.case.query): fault for fault in planted}.values())
    faults = random.Random(0).sample(faults, min(len(faults), MOST_ROWS))
    passed = passing(trial.stage([fault.case for fault in faults], [], Tuning())) if faults else set()
    healthy = [
        one for one in faults if one.case.query in passed and one.case.section.id in trial.returned[one.case.query]
    ]
    return trial.diagnose(healthy, Tuning()) if healthy else []


def report(found: list[Diagnosed], *, mends: bool) -> None:
    counts = Counter((one.fault.cause, one.cause) for one in found)
    print(f"{'planted, and diagnosed as':26}" + "".join(f"{cause[:7]:>8}" for cause in Cause))
    for planted in list(Cause)[:-1]:
        print(f"{planted:26}" + "".join(f"{counts[planted, cause] or '.':>8}" for cause in Cause))
    for means, total in Counter(one.fault.means for one in found).items():
        print(
            f"{means:26}{sum(one.fault.means == means and one.cause == one.fault.cause for one in found):4} of {total}"
        )
    right, unknown = sum(counts[cause, cause] for cause in Cause), sum(one.cause == Cause.UNKNOWN for one in found)
    shares = {"Right": right, "Wrong": len(found) - right - unknown, "Can't tell": unknown}
    print(f"Of {len(found)}.", *(f"{name}: {count} ({count / len(found):.1%})." for name, count in shares.items()))
    for name, causes in {**{cause.value: [cause] for cause in OF_SEARCH}, "all three": list(OF_SEARCH)}.items():
        if mends and (mended := [one.is_mended for one in found if one.fault.cause in causes]):
            print(f"Mended by the proposed fix, {name}: {sum(mended)} of {len(mended)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sources", nargs="+", choices=STYLES, default=["ours", "text", "titles"])
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME", help="the manuals whose names start so")
    parser.add_argument("--assistant", choices=["outside", "built-in"], default="outside")
    parser.add_argument("--mend", action="store_true", help="also apply the fixes to the built-in assistant's search")
    parser.add_argument("--misses", action="store_true", help="print the evidence of each wrong diagnosis")
    options = parser.parse_args()
    settings.PLANARA_CHAT_MODEL = ""
    found: list[Diagnosed] = []
    for name, sections, asked in manuals(options.data):
        if not name.startswith(tuple(options.only)):
            continue
        with within(namespace := Namespace.objects.create(slug=name, name=name)):
            chance = random.Random(f"{options.seed} {name}")
            trial = Trial(
                namespace, sections, options.sources, is_outside=options.assistant == "outside", mends=options.mend
            )
            for one in measure(trial, asked, chance):
                found.append(one)
                if options.misses and one.cause != one.fault.cause:
                    print(f"{name}, {one.fault.means}, as {one.cause}: {one.fault.case.query}\n{one.evidence}\n")
    if not found:
        parser.exit(1, "No planted fault made a query fail. Choose other manuals.\n")
    report(found, mends=options.mend and options.assistant != "outside")


if __name__ == "__main__":
    main()
