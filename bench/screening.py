"""Screening of live traffic: `python -m bench.screening planted farmbot|libresolar FOLDER`, `grouping` or `page`."""

import bench.inside  # noqa: F401

# isort: split
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.utils import timezone

from bench import traffic_topics, traffic_topics_farmbot
from integrations.embeddings import embed
from knowledge.documents.store import ingest
from knowledge.models import Chunk
from sampling import inbox
from sampling.complaints import follow_up
from sampling.feedback import Rating, receive
from sampling.models import Complaint, Screening, Topic, Turn
from sampling.screening.totals import count_arrivals
from sampling.screening.worker import screen_due
from sampling.traffic.turns import SentTurn, store_turns
from tenants.models import Namespace
from tenants.scoping import within

SETS = {"farmbot": traffic_topics_farmbot, "libresolar": traffic_topics}
GOOD_TURNS, OFF_SUBJECT_TURNS, FIRST = 2200, 140, 15
# The share of a planted topic's people who get its bad answer. The rest get a quotation of the source.
BAD_SHARE = 0.85
OPENINGS = ("", "", "", "Hi, ", "Quick question: ")


def new_namespace(slug: str) -> Namespace:
    return Namespace.objects.create(slug=slug, name=slug, daily_screening_budget=10**7)


def screen_all() -> None:
    screen_due()
    while Screening.objects.filter(state="waiting").exists():
        screen_due()
    if error := Screening.objects.get().error:
        sys.exit(error)


def topics_in(text: str) -> list[tuple[str, list[str], list[str]]]:
    lines = (block.splitlines() for block in text.strip().split("\n\n"))
    return [(words, asked.split("|"), answers.split("|")) for words, asked, answers in lines]


def traffic(written: ModuleType, chance: random.Random) -> Iterator[dict[str, Any]]:
    chunks = list(Chunk.objects.values_list("text", flat=True))

    def source(words: str) -> str:
        now, _, old = words.partition(" > ")
        text = next(text for text in chunks if now in text)
        return text.replace(now, old or now)

    def turn(label: str, asked: str, answer: str, text: str, **more: Any) -> dict[str, Any]:
        query = chance.choice(OPENINGS) + asked
        return {"tags": [label], "query": query, "answer": answer, "sources": [{"text": text}], **more}

    good = [(source(words), asked, answers) for words, asked, answers in topics_in(written.GOOD)]
    for text, asked, answers in chance.choices(good, [1 / (3 + rank) for rank in range(len(good))], k=GOOD_TURNS):
        yield turn("good", chance.choice(asked), chance.choice(answers), text)
    for asked_off in chance.choices(written.OFF_SUBJECT, k=OFF_SUBJECT_TURNS):
        yield turn("off the subject", asked_off, "I don't know.", chance.choice(chunks))
    for (label, asked, answers), people in zip(topics_in(written.PLANTED), written.PLANTED_PEOPLE, strict=True):
        kind, _, words = label.partition(": ")
        for person in range(people):
            first, second = chance.sample(asked, 2)
            who = {"session": f"{label} {person}", "user": f"{label} {person}"}
            if chance.random() > BAD_SHARE:
                right = source(words.partition(" > ")[0])
                yield turn("good", first, right, right, **who)
                continue
            earlier = timezone.now() - timedelta(minutes=1)
            yield turn(label, first, chance.choice(answers), source(words), at=earlier, **who)
            if kind == "asked_again":
                yield turn(label, second, chance.choice(answers), source(words), **who)


def planted(name: str, folder: str) -> None:
    with within(namespace := new_namespace("planted")):
        for path in sorted(Path(folder).rglob("*.md")):
            ingest(namespace=namespace, filename=path.name, data=path.read_bytes(), actor="bench")
        chance = random.Random(1)
        turns = [
            SentTurn(**{"id": number, "user": chance.randrange(600), **turn})
            for number, turn in enumerate(traffic(SETS[name], chance))
        ]
        store_turns(namespace=namespace, turns=turns)
        started = time.perf_counter()
        screen_all()
        print(f"{len(turns)} turns in {time.perf_counter() - started:.0f} s; {Topic.objects.count()} topics")
        for (tags, flag), count in sorted(Counter(Turn.objects.values_list("tags__0", "flag")).items()):
            print(f"  {count:5} {tags}: {flag or 'not flagged'}")
        follow_up()
        found = []
        for card in inbox.cards(inbox.waiting()):
            labels = Turn.objects.filter(topic__query=card.query).exclude(flag="").values_list("tags__0", flat=True)
            found.append(Counter(labels).most_common(1)[0][0])
            print(f"{card.reach.people:4} {card.query} [{found[-1]}] {card.suggestions}")
        false = sum(":" not in label for label in found)
        hits = {label for label in found[:FIRST] if ":" in label}
        print(f"{len(hits)} of 10 planted are in the first {FIRST} cards; {false} of {len(found)} are false")
        print(f"{len(found) - len(set(found))} cards repeat another's topic")


def cpu_seconds() -> float:
    """Of this process and of the database's process that serves it."""
    return time.process_time() + sum(psutil.Process(connection.connection.info.backend_pid).cpu_times()[:2])


def questions(count: int) -> list[str]:
    """Nearly all different, in words that recur, so that the number of groups grows with the number of questions."""
    chance = random.Random(count)
    verbs = ["replace", "clean", "test", "remove", "adjust", "inspect", "calibrate", "lubricate"]
    systems = ["fuel", "oil", "coolant", "brake", "air", "steering", "exhaust", "gearbox", "battery", "hydraulic"]
    parts = ["filter", "pump", "sensor", "hose", "relay", "seal", "switch", "tank", "gauge", "bracket", "cover"]
    machines = ["tractor", "loader", "crane", "forklift", "mower", "excavator", "generator", "truck", "boat", "baler"]
    return [
        "How do I {} the {} {} on the {}?".format(*map(chance.choice, (verbs, systems, parts, machines)))
        for _ in range(count)
    ]


def grouping(small: str = "200") -> None:
    embed(["loads the model"])
    for kind in ("turns", "ratings"):
        seconds = []
        for count in (int(small), 10 * int(small)):
            with within(namespace := new_namespace(f"{kind}{count}")):
                sent = [{"id": str(n), "query": asked, "answer": ""} for n, asked in enumerate(questions(count))]
                if kind == "turns":
                    store_turns(namespace=namespace, turns=list(map(SentTurn.model_validate, sent)))
                else:
                    ratings = [Rating.model_validate({**one, "rating": "down"}) for one in sent]
                    receive(namespace=namespace, ratings=ratings, actor="bench")
                started = cpu_seconds()
                screen_all() if kind == "turns" else follow_up()
                while Complaint.objects.filter(state="waiting").exists():
                    follow_up()
                seconds.append(cpu_seconds() - started)
                groups = Topic.objects.count() or len(inbox.waiting())
                print(f"{count} {kind}: {seconds[-1]:.1f} s of CPU, {groups} groups")
        print(f"Ten times the {kind} took {seconds[1] / seconds[0]:.1f} times as long.")


FILL = """
INSERT INTO sampling_topic (namespace_id, question, golden_stamp, turns, people, flagged, is_counted, oldest_at)
SELECT %(ns)s, 'Question ' || n, '', 1 + 2000 / n, 1 + 1000 / n, (n %% 10 = 0)::int, true, now()
FROM generate_series(1, 30000) n;
INSERT INTO sampling_turn (namespace_id, key, external_id, query, answer, sources, history, tags, session, person,
    at, received_at, due_at)
SELECT %(ns)s, lpad(n::text, 32, '0'), '', 'Question', 'Answer', '[]', '[]', '{}', '', '', at, at, at
FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - (1000000 - n) * interval '2.5 s' AS at) AS moment;
ANALYZE sampling_topic
"""


def page() -> None:
    with within(namespace := new_namespace("million")):
        with connection.cursor() as cursor:
            for statement in FILL.split(";"):
                cursor.execute(statement, {"ns": namespace.pk})
        count_arrivals(namespace)
        client, times = Client(headers={"host": "localhost"}), []
        client.force_login(User.objects.create_superuser("bench"))
        for _ in range(11):
            started = time.perf_counter()
            reply = client.get("/admin/sampling/topic/")
            times.append((time.perf_counter() - started) * 1000)
        if "1,000,000" not in reply.text:
            sys.exit("The page doesn't count a million turns.")
        print(f"First {times[0]:.0f} ms; then median {statistics.median(times[1:]):.0f}, most {max(times[1:]):.0f} ms")


if __name__ == "__main__":
    parts: dict[str, Any] = {"planted": planted, "grouping": grouping, "page": page}
    parts[sys.argv[1]](*sys.argv[2:])
