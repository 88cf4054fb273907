"""A real process is held at a known point of applying a fix, and killed there."""

import os
from contextlib import contextmanager

import pytest
import yaml
from django.db import connection, transaction

from diagnosis.fixes.worker import attend_to_fixes
from knowledge.tuning.versions import change_tuning, current_tuning
from tests.support.fixing import improve
from tests.support.processes import on_test_database, start, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def file(winterize, settings, tmp_path):
    settings.PLANARA_TUNING_DIR = str(tmp_path)
    tuning = current_tuning().tuning.but(prompt_notes=["Be brief."])
    change_tuning(namespace=winterize.namespace, tuning=tuning, expected_version=0, actor="test")
    improve("--approve", winterize)
    return tmp_path / "acme.yaml"


@contextmanager
def applying(settings):
    """Gives a process that has written the tuning, and waits to write the fix's row until the block ends."""

    def locks(table, condition):
        return cursor.execute(f"SELECT 1 FROM pg_locks WHERE relation = '{table}'::regclass AND {condition}").fetchone()

    names = ("PLANARA_TUNING_DIR", "PLANARA_EMBEDDING_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY")
    env = on_test_database() | {name: getattr(settings, name) for name in names}
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("LOCK TABLE diagnosis_fix IN SHARE MODE")
        process = start("eval_improve", "--namespace", "acme", "--apply", env=env)
        wait_until(lambda: locks("diagnosis_fix", "NOT granted"))
        assert locks("knowledge_tuningversion", "mode = 'RowExclusiveLock'")
        yield process


def state(fix, file):
    fix.refresh_from_db()
    return fix.status, current_tuning().version, yaml.safe_load(file.read_text())["version"]


def kill(process):
    process.kill()
    process.communicate()
    assert process.returncode == -9


def test_a_kill_before_the_commit_leaves_the_old_state(winterize, file, settings):
    with applying(settings) as process:
        kill(process)
    assert state(winterize, file) == ("approved", 1, 1)
    improve("--apply")
    assert state(winterize, file) == ("applied", 2, 2)


def test_a_kill_after_the_commit_leaves_the_new_state_and_the_file_catches_up(winterize, file, settings):
    old = file.read_bytes()
    backups = file.parent / "backups"
    with applying(settings) as process:
        # A pipe in the file's place holds the process when it reads the file to back it up.
        file.unlink()
        os.mkfifo(file)
    try:
        wait_until(lambda: current_tuning().version == 2)
    finally:
        kill(process)
        file.unlink()
    file.write_bytes(old)
    assert state(winterize, file) == ("applied", 2, 1)
    attend_to_fixes()
    assert state(winterize, file) == ("applied", 2, 2) and "winterize" in file.read_text()
    assert {backup.read_bytes() for backup in backups.glob("*.yaml")} == {old}
