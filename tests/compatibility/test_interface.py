import os
from pathlib import Path

from tests.compatibility.interface import interface

SNAPSHOT = Path(__file__).with_name("interface.txt")


def test_nothing_that_was_offered_is_gone_and_all_that_is_offered_is_recorded():
    recorded, today = set(SNAPSHOT.read_text().splitlines()), interface()
    assert not sorted(recorded - today), "Programs may rely on these."
    if os.environ.get("RECORD"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(today)))
    else:
        assert not sorted(today - recorded), "If none of these asks more of a caller, run this test with RECORD=1."
