"""Measure how the built-in assistant reads people's own words: python -m bench.following DATA"""

import argparse
import json
from collections import Counter
from itertools import pairwise
from pathlib import Path

import bench.inside  # noqa: F401
from bench.retrieval import rows
from knowledge.troubleshooting.dialogue import Unmatched, follow, understand
from knowledge.troubleshooting.templates import import_templates
from tenants.models import Namespace
from tenants.scoping import within


def report(name: str, counts: Counter[str]) -> None:
    shares = ", ".join(f"{kind} {count / counts.total():.1%}" for kind, count in counts.most_common())
    print(f"{name} ({counts.total()}): {shares}")


def chosen(text: str) -> str | None:
    walk = follow(text, (), {})
    return walk.tree.name if walk else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds diagnostics/ and retrieval/")
    parser.add_argument("--misses", action="store_true", help="print what was misread")
    options = parser.parse_args()
    charts = sorted((options.data / "diagnostics" / "charts").glob("*.json"))
    show = print if options.misses else lambda *_: None
    with within(namespace := Namespace.objects.create(slug="charts", name="Charts")):
        saved = import_templates(namespace=namespace, files=[(one.name, one.read_bytes()) for one in charts], actor="")
        trees = {one.template.name: one.template.tree for one in saved}
        openings: Counter[str] = Counter()
        findings: Counter[str] = Counter()
        for dialog in rows(options.data / "diagnostics" / "dialogs.jsonl"):
            said = [turn for turn in dialog["turns"] if turn["speaker"] == "user"]
            name = chosen(said[0]["utterance"])
            openings[kind := "right" if name == dialog["flowchart"] else "wrong" if name else "none"] += 1
            if kind != "right":
                show(kind, name, said[0]["utterance"])
            # Earlier turns about a check ask how to carry it out.
            last = {turn.get("grounded_doc_id"): turn["utterance"] for turn in said}
            for here, there in pairwise(dialog["path"] if dialog["path_valid"] else ()):
                if reply := last.get(f"chart-{here}"):
                    heard = understand(node := trees[dialog["flowchart"]].by_id[here], reply)
                    kind = (
                        "not understood"
                        if isinstance(heard, Unmatched)
                        else "right"
                        if heard.then == there
                        else "wrong"
                    )
                    findings[kind] += 1
                    if kind != "right":
                        show(kind, getattr(heard, "finding", heard), node.check, "/", reply)
        report("Template chosen for an opening", openings)
        report("Findings", findings)
        asked = [faq["q"] for one in charts for faq in json.loads(one.read_bytes())["supporting_faqs"]]
        asked += [row["query"] for row in rows(options.data / "retrieval" / "tv_questions.jsonl")]
        report("Ordinary questions", Counter("diagnosed" if chosen(text) else "looked up" for text in asked))


if __name__ == "__main__":
    main()
