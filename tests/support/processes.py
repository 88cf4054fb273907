"""The real command, in a process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote

from django.db import connection

MANAGE = Path(__file__).parents[2] / "manage.py"


def start(*arguments, env, **options):
    return subprocess.Popen(
        [sys.executable, MANAGE, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in env.items()}},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
    )


def on_test_database():
    """The environment in which a command shares the database of a test that commits."""
    database = connection.settings_dict
    return {
        "DATABASE_URL": f"postgresql://{database['USER']}@{quote(database['HOST'], safe='')}/{database['NAME']}",
        "PLANARA_ALLOWED_NETWORKS": "127.0.0.0/8",
    }


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value
