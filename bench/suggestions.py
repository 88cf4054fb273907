"""Facts suggested for a card: `python -m bench.suggestions libresolar|farmbot MANUAL_FOLDER`.

The questions are model-written and model-labelled. After “=” are words, one of which a right first fact has.
A question with none is one that the manual doesn't answer.
"""

import bench.inside  # noqa: F401

# isort: split
import sys
from collections import Counter
from pathlib import Path

from bench.traffic_topics import PLANTED
from knowledge.documents.store import ingest
from knowledge.search.searcher import search
from sampling.suggestions import suggest, without_greeting
from tenants.models import Namespace
from tenants.scoping import within

# For the planted topics, in order.
LIBRESOLAR = [
    "100 mA",
    "cell connector",
    "-20 °C",
    "115200",
    "3 seconds",
    "14 cells",
    "GAP PAD",
    "shared|disturbed",
    "last wire|unused",
    "command",
]

FARMBOT = """What water pressure does FarmBot need? = 40 PSI
What output pressure should I set on the regulator? = 45 PSI
How often should I check for loose screws? = three months
How often do I inspect the top of the bed? = a month
How often should the gantry be equalized? = twice a year
How often do I clean the leadscrew? = 6 months
Can I lubricate the belts? = never|not lubricate|chemical reaction
Which wood is recommended for the bed boards? = Redwood
Why is my gantry twisted? = obstruction
What are the eccentric spacers for? = fine adjustments|adjust the V-wheels
How much tension should the belts have? = small amount|no slack
What causes low water pressure? = elevation|rain
Hi, the bed boards bow outwards, what can I do? = tensioning cables
How do I stop a screw from coming loose again? = loctite
What does the shaft coupler do? = connects
Where do I lift an Express gantry? = center
How much does the gantry weigh? =
What torque do the belt clip screws need? =
How do I connect FarmBot to WiFi? =
How long is the warranty on the solenoid valve? ="""


def questions(manual: str) -> list[tuple[str, str]]:
    if manual == "farmbot":
        return [(asked.strip(), words.strip()) for asked, words in (one.split("=") for one in FARMBOT.splitlines())]
    topics = zip(PLANTED.strip().split("\n\n"), LIBRESOLAR, strict=True)
    return [(asked, words) for topic, words in topics for asked in topic.splitlines()[1].split("|")]


def main(manual: str, folder: str) -> None:
    counts = Counter[str]()
    with within(namespace := Namespace.objects.create(slug=manual, name=manual)):
        for path in sorted(Path(folder).rglob("*.md")):
            ingest(namespace=namespace, filename=path.name, data=path.read_bytes(), actor="bench")
        for asked, words in questions(manual):
            found = suggest(search(without_greeting(asked), namespace=namespace))
            if facts := found.facts if found else []:
                is_right = words and any(one in facts[0].lower() for one in words.lower().split("|"))
                outcome = "right" if is_right else "off the point"
            else:
                outcome = "none" if words else "rightly none"
            counts[outcome] += 1
            print(f"{outcome:14} {asked} {facts}")
    print(dict(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
