"""Measure recall with and without questions that the chat model writes: python -m bench.questions DATA DRAFTS"""

import argparse
import json
import random
from pathlib import Path

from asgiref.sync import async_to_sync

from bench.inside import INSTALLATION
from bench.retrieval import Rows, by_weight, manual, ours, report, rows
from integrations.chat import Chat, require_chat_model
from integrations.provider import ModelError, ModelUnavailable
from knowledge.models import Chunk
from knowledge.questions import DraftQuestion, draft_questions, sift
from knowledge.search.index import add_questions
from knowledge.search.searcher import Searcher
from tenants.models import Namespace
from tenants.scoping import within


async def draft(namespace: Namespace, sections: Rows, file: Path) -> None:
    require_chat_model("Drafting the sections that the file lacks")
    async with Chat(namespace=namespace, purpose="questions") as chat:
        for section in sections:
            try:
                drafts = await draft_questions(chat, heading=section["title"], text=section["text"], reply_tokens=400)
            except ModelUnavailable:
                raise
            except ModelError:
                drafts = []
            with file.open("a", encoding="utf-8") as lines:
                print(json.dumps({"id": section["id"], "drafts": [one.model_dump() for one in drafts]}), file=lines)


def measure(searcher: Searcher, kept: dict[str, list[str]], questions: Rows) -> None:
    chunks = Chunk.objects.filter(chunk_id__in=kept)
    add_questions(namespace=searcher.namespace, questions={chunk: kept[chunk.chunk_id] for chunk in chunks})
    report("without", ours(searcher, questions, question_weight=0))
    by_weight(searcher, questions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds retrieval/tv_manual.jsonl")
    parser.add_argument("drafts", type=Path, help="a file that keeps the model's replies from one run to the next")
    parser.add_argument("--sections", type=int, default=60)
    options = parser.parse_args()
    whole = options.data / "retrieval" / "tv_manual.jsonl"
    sections, questions = rows(whole), rows(whole.with_name("tv_questions.jsonl"))
    # Blind to the test questions: given only to the sections that those ask about, any questions would seem to help.
    random.Random(0).shuffle(sections)
    sample = sections[: options.sections]

    options.drafts.touch()
    done = {row["id"] for row in rows(options.drafts)}
    if missing := [section for section in sample if section["id"] not in done]:
        with within(namespace := Namespace.objects.create(slug="drafts", name="drafts")):
            async_to_sync(draft)(namespace, missing, options.drafts)
    drafts = {row["id"]: [DraftQuestion(**one) for one in row["drafts"]] for row in rows(options.drafts)}
    kept = {row["id"]: sift(drafts[row["id"]], heading=row["title"], text=row["text"]).kept for row in sample}
    print(
        f"{len(sample)} sections: {sum(len(drafts[name]) for name in kept)} questions drafted, "
        f"{sum(map(len, kept.values()))} kept, for {sum(map(bool, kept.values()))} sections"
    )

    part = INSTALLATION.home / "sample.jsonl"
    part.write_text("".join(json.dumps(section) + "\n" for section in sample), encoding="utf-8")
    about_sample = [row for row in questions if kept.keys() & row["gold_ids"]]
    for name, path, asked in (("The sample alone", part, about_sample), ("The whole manual", whole, questions)):
        print(f"{name}, {len(asked)} test questions")
        with manual(path) as searcher:
            measure(searcher, kept, asked)


if __name__ == "__main__":
    main()
