"""Grading by meaning, through the real command: rewordings and invented sentences, and the time that it takes."""

import argparse
import json
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import facts
from bench.installation import assistant, scratch_installation
from bench.verdicts import Row, checks_of, load
from integrations.entailment import server

INVENTED = (
    "The manufacturer extends the warranty by a year if you log this work.",
    "A spare is taped inside the shipping crate.",
    "This step also clears the stored fault history.",
    "Skip it on units built in the winter months.",
    "A buzzer sounds twice once everything is correct.",
)


def rewording(cases: Path) -> None:
    rows = load(cases)
    served: dict[str, dict[str, Any]] = {}

    def serve(kind: str, *, invent: bool = False) -> None:
        for number, row in enumerate(row for row in rows if row["kind"] == kind):
            answer = f"{row['answer']}\n\n{INVENTED[number % len(INVENTED)]}" if invent else row["answer"]
            served[row["query"]] = {"answer": answer, "sources": [{"title": "Manual", "text": row["context"]}]}

    queries = {row["query"]: {"query": row["query"], **checks_of(row)} for row in rows}
    with scratch_installation() as installation, assistant(served.__getitem__) as url:
        installation.configure(["one", "other"], queries.values(), url=url)
        for slug, locked, tonight in (
            ("one", "right_markdown", "right_reworded"),
            ("other", "right_reworded", "right_markdown"),
        ):
            serve(locked)
            installation.night(slug, "--lock-baseline")
            for name, kind, invent in (("reworded", tonight, False), ("with an invented sentence", locked, True)):
                serve(kind, invent=invent)
                night = installation.night(slug, "--url", url)
                changes = Counter(result["change"] for result in night["results"] if result["change"] != "unchanged")
                alerts = [alert["type"] for alert in night["alerts"]]
                print(f"locked on {locked}, {name}: exit {night['exit_code']}, {dict(changes)}, alerts {alerts}")


def speed(data: Path, count: int) -> None:
    """RAGTruth's answers. The facts are sentences of another system's answer, so paraphrases or left out."""
    rows, chance = load(data / "grounding" / "ragtruth_qa.jsonl"), random.Random(0)
    queries, replies = [], {}
    for number in range(count):
        row = rows[number % len(rows)]
        others = [other for other in rows if other["query"] == row["query"] and other is not row] or [row]
        sentences = [text for other in others for text in _sentences(other)] or [row["query"]]
        passages = _passages(row) + _passages(chance.choice(rows))
        query = f"{row['query']} (#{number})"
        queries.append({"query": query, "status": "approved", "expected_facts": chance.choices(sentences, k=2)})
        # Spacing makes each answer a new one, so that no stored verdict serves it.
        answer = row["answer"].replace(" ", "  ", number // len(rows))
        replies[query] = {"answer": answer, "sources": [{"text": text} for text in passages[:5]]}
    words = sum(len(str(reply["answer"]).split()) for reply in replies.values()) / count
    with scratch_installation() as installation, assistant(replies.__getitem__) as url:
        installation.configure(["speed"], queries, url=url)
        for night in ("new answers", "the same again"):
            measure = installation.measure("nightly_eval", "--json")
            score = json.loads(measure.output)["runs"][0]["approved"]
            print(f"{count} {night}, of {words:.0f} words: {measure.seconds:.0f} s, {score['errors']} errors")
            print(f"  the command took {measure.megabytes:.0f} MB, and the model's process {_model_megabytes():.0f} MB")


def _sentences(row: Row) -> list[str]:
    texts = (row["answer"][slice(*sentence.span)] for sentence in facts.read(row["answer"]).sentences)
    return [text for text in texts if 6 <= len(text.split()) <= 20 and text.endswith(".")]


def _passages(row: Row) -> list[str]:
    return [text.strip() for text in re.split(r"passage \d:", row["context"]) if text.strip()]


def _model_megabytes() -> float:
    """At its peak. It is no child of the command's."""
    for process in psutil.process_iter(["cmdline"]):
        with suppress(OSError):
            if server.__name__ in (process.info["cmdline"] or ()):
                return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", choices=["rewording", "speed"])
    parser.add_argument("path", type=Path, help="a file of cases, or for speed the folder that holds grounding/")
    parser.add_argument("--answers", type=int, default=1000)
    options = parser.parse_args()
    if options.scene == "rewording":
        rewording(options.path)
    else:
        speed(options.path, options.answers)


if __name__ == "__main__":
    main()
