import os
from pathlib import Path

from tests.compatibility.interface import interface

SNAPSHOT = Path(__file__).with_name("interface.txt")


def pairs(entries):
    return {(place, word) for place, words in entries.items() for word in ("", *words)}


def test_nothing_that_was_offered_is_gone_and_all_that_is_offered_is_recorded():
    lines = (line.partition(":") for line in SNAPSHOT.read_text().splitlines())
    recorded, today = {place: words.split() for place, _, words in lines}, interface()
    assert not sorted(pairs(recorded) - pairs(today)), "Programs may rely on these."
    if os.environ.get("RECORD"):
        SNAPSHOT.write_text("".join(" ".join([f"{place}:", *sorted(today[place])]) + "\n" for place in sorted(today)))
    else:
        # One more choice, such as a new file format, needs no entry.
        new = [(place, word) for place, word in pairs(today) - pairs(recorded) if not word.startswith("=")]
        assert not sorted(new), "If none of these asks more of a caller, run this test with RECORD=1."
