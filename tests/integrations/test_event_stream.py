from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from integrations.event_stream import EventParser, StreamEvent

LINES = st.lists(st.text(st.sampled_from("a °:\u2028\x85\x0b\x0c😀"), max_size=6), min_size=1, max_size=3)


def parse(*packets):
    parser = EventParser()
    return [event for packet in packets for event in parser.feed(packet)] + parser.finish()


@given(st.lists(LINES, max_size=4), st.sampled_from(["\n", "\r\n", "\r"]), st.lists(st.integers(0, 120), max_size=40))
def test_events_are_the_same_wherever_packets_are_cut(events, newline, cuts):
    stream = "".join("".join(f"data: {line}{newline}" for line in lines) + newline for lines in events).encode()
    packets = [stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert parse(*packets) == [StreamEvent("\n".join(lines)) for lines in events]


def test_comments_and_other_fields_are_passed_over():
    stream = b"\xef\xbb\xbfevent: token\nid: 1\ndata:a\n\n: ping\n\nretry: 5\ndata:  b\n\n"
    assert parse(stream) == [StreamEvent("a", "token"), StreamEvent(" b")]


def test_the_last_event_needs_no_blank_line():
    assert parse(b"data: [DONE]") == parse(b"data: [DONE]\r") == [StreamEvent("[DONE]")]
