"""With no room on a disk, a command says so and ends. These need no privileges, so no disk is really filled."""

import errno
import shutil
import sys
from unittest.mock import Mock

import pytest
from django.db import connection

from evals.models import Run
from planara_eval import cli
from planara_eval.database import server
from planara_eval.database.server import NoRoom, Server
from tests.support.assistant import command


@pytest.fixture
def refuse_writes(transactional_db):
    """Makes writes to a table fail with the error of a full disk."""

    def refuse(table):
        connection.cursor().execute(f"""
            CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE disk_full USING MESSAGE = ''could not extend file''; END';
            CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()
        """)

    yield refuse
    connection.cursor().execute("DROP FUNCTION no_room CASCADE")


@pytest.mark.parametrize("table", ["evals_run", "evals_result"])
def test_a_run_ends_with_the_cause_and_is_not_retried(rig, refuse_writes, table, caplog):
    rig.add("How many bolts?")
    refuse_writes(table)
    assert command("nightly_eval").code in (1, 4)
    assert "disk is full" in caplog.text and "could not extend file" in caplog.text and "Traceback" not in caplog.text
    assert not Run.objects.exclude(state=Run.State.RUNNING).exists()


def test_the_api_gives_the_cause_but_not_the_servers_words(api_client, refuse_writes):
    refuse_writes("sampling_feedback")
    reply = api_client.post("/api/v1/feedback", {"id": "1", "query": "Why?", "rating": "up"})
    assert reply.status_code == 503 and "disk is full" in reply.text and "extend" not in reply.text


@pytest.mark.database
def test_an_embedded_database_that_cannot_start_names_the_full_disk(tmp_path, monkeypatch):
    broken = Server(tmp_path)
    server._make_private(broken.folder)
    (broken.folder / "data").mkdir()
    monkeypatch.setattr(server, "FULL_DISK_TIMEOUT_S", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=0))
    with pytest.raises(NoRoom, match="database has 0 MB free"):
        broken.start()
    broken.socket_folder.rmdir()


def test_a_temporary_file_with_no_room_is_no_traceback(monkeypatch):
    def fail(arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("django.setup", lambda: None)
    monkeypatch.setattr("django.core.management.execute_from_command_line", fail)
    monkeypatch.setattr(cli, "gc", Mock())
    monkeypatch.setattr(sys, "argv", ["planara-eval", "check"])
    with pytest.raises(SystemExit, match=r"A disk is full.*TMPDIR"):
        cli.main()
