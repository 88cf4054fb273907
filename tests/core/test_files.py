import os
import resource
import signal
import stat

import pytest

from core.errors import Refused
from core.files import write_file


def test_a_write_that_runs_out_of_room_leaves_the_old_file_whole(tmp_path):
    (path := tmp_path / "queries.csv").write_bytes(b"old")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(Refused, match=r"Can't write .*queries\.csv: File too large"):
            write_file(path, b"x" * 2**21)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(tmp_path):
    (path := tmp_path / "private.json").touch(mode=0o600)
    (link := tmp_path / "link.json").symlink_to(path)
    write_file(link, b"new")
    assert (path.read_bytes(), link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == (b"new", True, 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, b"report")
        assert reader.read() == b"report"
