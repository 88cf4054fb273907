import psutil
import pytest

from knowledge.documents import child_process, reading
from knowledge.documents.blocks import Content, Heading, Items, Paragraph, Passage, Table, Unreadable
from knowledge.documents.child_process import Limits
from tests.support import bad_readers

ROOMY = Limits(seconds=60, megabytes=250)


@pytest.mark.parametrize(
    ("reader", "limits", "cause"),
    [
        (bad_readers.segfault, ROOMY, r"crashed \(Segmentation fault.*\) after page 3 of 9"),
        (bad_readers.bug, ROOMY, r"crashed \(KeyError\)"),
        (bad_readers.hang, Limits(seconds=60, megabytes=250, silent_s=0.3), "made no progress for 0.3 s"),
        (bad_readers.crawl, Limits(seconds=0.3, megabytes=250), "took over 0.3 s"),
        (bad_readers.swell, ROOMY, "needed over 250 MB of memory"),
        (bad_readers.burst, ROOMY, "needed over 250 MB of memory"),
    ],
)
def test_a_reader_that_fails_is_stopped_and_the_cause_named(monkeypatch, tmp_path, reader, limits, cause):
    monkeypatch.setattr(reading, "_read", reader)
    with pytest.raises(Unreadable, match=f"^was not read: the reader {cause}"):
        reading.read(tmp_path, "a.pdf", limits=limits, progress=lambda done, total: None)


def test_cancelling_kills_the_child():
    def cancel(pid, _):
        raise InterruptedError(pid)

    with pytest.raises(InterruptedError) as stop:
        child_process.call(bad_readers.hang, {}, limits=ROOMY, answer=cancel)
    assert not psutil.pid_exists(stop.value.args[0])


def test_a_child_serves_the_next_file_and_gets_no_secret(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hush")
    monkeypatch.setattr(child_process, "_idle", [])
    first, second = (
        child_process.call(bad_readers.pid, {}, limits=ROOMY, answer=lambda a, b: b"%d" % (a + b)) for _ in range(2)
    )
    assert first == second and first.endswith(b" 3 None")


def test_what_was_read_comes_back_whole():
    blocks = [Heading(1, "Öl"), Paragraph("1", 2), Items(["- a"]), Table(["a", "b"], [["1", "2"]], 3)]
    content = Content("Pump", blocks, [Passage("a", "b", 1, "c")], ["A note."], {2, 3})
    assert reading.unpack(reading.pack(content)) == content
