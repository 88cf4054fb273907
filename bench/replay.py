"""Replays EVOUNA's real answers over HTTP, and holds the regressions named against the human verdicts."""

import argparse
import json
from pathlib import Path

from bench.installation import assistant, scratch_installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/evouna.jsonl")
    parser.add_argument("--baseline", default="gpt4", help="the system whose answers are locked")
    parser.add_argument("--tonight", default="gpt35", help="the system whose answers are compared with them")
    options = parser.parse_args()

    with (options.data / "answers" / "evouna.jsonl").open(encoding="utf-8") as lines:
        rows = {(row["system"], row["query"].strip()): row for row in map(json.loads, lines)}
    before = {query: row for (system, query), row in rows.items() if system == options.baseline}
    after = {query: rows[options.tonight, query] for query in before}
    worse = {query for query in before if before[query]["human_pass"] and not after[query]["human_pass"]}

    replayed = dict(before)
    with scratch_installation() as installation, assistant(lambda query: replayed[query]["answer"]) as url:
        queries = [{"query": query, "expected_facts": [row["expected"]]} for query, row in before.items()]
        installation.configure(["replay"], queries, url=url)
        installation.night("replay", "--lock-baseline", "--leave-out-errors", "--accept-failures")
        replayed.update(after)
        night = installation.night("replay")

    named = {result["query"] for result in night["results"] if result["change"] == "regression"}
    right = len(named & worse)
    print(f"{night['golden']['total']} queries, {night['golden']['errors']} errors")
    print(f"{len(worse)} got worse by the human verdicts; {len(named)} were named, {right} of them rightly")
    print(f"precision {right / max(len(named), 1):.3f}, recall {right / max(len(worse), 1):.3f}")


if __name__ == "__main__":
    main()
