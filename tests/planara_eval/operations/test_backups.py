import stat
import subprocess
from unittest.mock import Mock

import pytest
from django.db import connection

from evals.models import Query, Result
from planara_eval.key_file import new_encryption_key
from tenants.models import Namespace
from tests.support.assistant import command
from tests.support.processes import on_test_database, start

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def backup(rig, tmp_path, settings):
    rig.set_target(headers={"Authorization": "Bearer hunter2-hunter2"})
    rig.add("pump")
    rig.lock()
    path = tmp_path / "-odd name.dump"
    assert command("database", "backup", path).code == 0
    rig.add("added later")
    return path


def test_a_restore_brings_back_a_working_installation_and_saves_what_it_replaced(rig, backup, settings):
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    ran = command("database", "restore", backup)
    assert (ran.code, ran.err) == (0, "")
    assert [(result.query.text, result.change) for result in Result.objects.filter(run=rig.run())] == [
        ("pump", "unchanged")
    ]
    assert rig.assistant.headers[-1]["Authorization"] == "Bearer hunter2-hunter2"

    settings.PLANARA_ENCRYPTION_KEYS = [new_encryption_key()]
    undone = command("database", "restore", ran.out.split("saved in ")[1].strip().removesuffix("."))
    assert Query.objects.count() == 2
    assert "1 stored secret can't be read" in undone.err


def test_a_file_that_is_no_whole_backup_changes_nothing(backup, tmp_path):
    data = backup.read_bytes()
    for name, content in {"cut": data[:-2000], "text": b"DROP TABLE evals_query;", "empty": b""}.items():
        (tmp_path / name).write_bytes(content)
        ran = command("database", "restore", tmp_path / name)
        assert (ran.code, "nothing was changed" in ran.err) == (1, True), name
    assert (Query.objects.count(), Namespace.objects.count()) == (2, 1)
    assert "evals_query" in connection.introspection.table_names()


def test_a_backup_to_standard_output_is_whole(namespace, tmp_path):
    with (path := tmp_path / "piped.dump").open("wb") as file:
        process = start("database", "backup", "/dev/stdout", env=on_test_database(), stdout=file)
        assert "lacks the encryption keys" in process.communicate(timeout=120)[1]
    Namespace.objects.update(name="Renamed")
    assert command("database", "restore", path).code == 0 and Namespace.objects.get().name == namespace.name


def test_a_password_among_the_parameters_stays_off_the_command_line(namespace, tmp_path, settings, monkeypatch):
    settings.PLANARA_DIRECT_DATABASE = connection.settings_dict | {"OPTIONS": {"password": "hunter2"}}
    monkeypatch.setattr(subprocess, "run", run := Mock(wraps=subprocess.run))
    assert command("database", "backup", tmp_path / "b.dump").code == 0
    assert "hunter2" not in str(run.call_args.args) and run.call_args.kwargs["env"]["PGPASSWORD"] == "hunter2"
