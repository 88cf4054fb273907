"""The real command, in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from django.db import connection

from planara_eval.database.server import USER

MANAGE = Path(__file__).parents[2] / "manage.py"


def start(*arguments, env, **options):
    return subprocess.Popen(
        [sys.executable, MANAGE, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in env.items()}},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
    )


def on_test_database():
    """The environment in which a command shares the database of a test that commits."""
    return on_database(connection.settings_dict["HOST"], connection.settings_dict["NAME"])


def on_database(socket_folder, name):
    return {
        "DATABASE_URL": f"postgresql://{USER}@{quote(str(socket_folder), safe='')}/{name}",
        "PLANARA_ALLOWED_NETWORKS": "127.0.0.0/8",
    }


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def descendants(pid):
    rows = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True).splitlines()
    table, found = [row.split(None, 2) for row in rows], {str(pid): ""}
    while more := {child: line for child, parent, line in table if parent in found and child not in found}:
        found |= more
    return {int(child): line for child, line in found.items() if line}


def kill_with_descendants(process):
    for pid in [*descendants(process.pid), process.pid] if process.poll() is None else []:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.communicate()
