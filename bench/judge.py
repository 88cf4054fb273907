"""Puts short NQ301 answers that the rules don't pass to a judge, and holds its verdicts against the human ones."""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

import facts
from bench.installation import assistant, scratch_installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/nq301.jsonl")
    parser.add_argument("--url", required=True, help="the provider's base URL")
    parser.add_argument("--model", required=True)
    parser.add_argument("--key", default="")
    parser.add_argument("--answers", type=int, default=24)
    options = parser.parse_args()

    with (options.data / "answers" / "nq301.jsonl").open(encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    random.Random(0).shuffle(rows)
    unsettled = {
        row["query"]: row
        for row in rows
        if not facts.check_fact(row["expected"], facts.read(row["answer"]), query=row["query"]).met
    }
    sample = dict(list(unsettled.items())[: options.answers])
    provider = {"OPENAI_BASE_URL": options.url, "OPENAI_API_KEY": options.key, "PLANARA_CHAT_MODEL": options.model}
    with scratch_installation(**provider) as installation, assistant(lambda query: sample[query]["answer"]) as url:
        queries = [{"query": q, "expected_facts": [row["expected"]], "status": "approved"} for q, row in sample.items()]
        installation.configure(["judge"], queries, url=url, concurrency=2)
        results = installation.night("judge")["results"]
    seen = Counter(
        (
            "right" if sample[result["query"]]["human_pass"] else "wrong",
            result["outcome"],
            result["error"] or f"by the {result['checks'][0]['reader']}",
        )
        for result in results
    )
    for (human, outcome, why), count in sorted(seen.items()):
        print(f"{count:3} {human} answers: {outcome}, {why}")


if __name__ == "__main__":
    main()
