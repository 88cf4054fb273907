import json
import os
import signal
import stat

import pytest

from planara_eval.database.server import Server
from tests.support import processes

USE_VECTORS = """
from django.db import connection
cursor = connection.cursor()
cursor.execute("CREATE EXTENSION IF NOT EXISTS vector")
cursor.execute("SELECT '[3,4]'::vector <-> '[0,0]', current_setting('listen_addresses')")
print(cursor.fetchone())
"""

pytestmark = pytest.mark.database


def test_two_commands_start_a_new_installation_at_once_and_it_outlives_a_crash(tmp_path):
    # Closed to other users, and far too long for a socket's path.
    home = tmp_path / ("long name " * 12) / "home"
    tmp_path.chmod(0o700)
    env = {"PLANARA_HOME": home}
    try:
        for process in [processes.start("nightly_eval", "--json", env=env) for _ in range(2)]:
            out, err = process.communicate(timeout=120)
            assert (process.returncode, json.loads(out or "0")) == (4, {"runs": []}), err
        assert stat.S_IMODE((home / "secrets.json").stat().st_mode) == 0o600

        os.kill(int((home / "database/data/postmaster.pid").read_text().split()[0]), signal.SIGKILL)
        out, err = processes.start("shell", "--no-imports", "-c", USE_VECTORS, env=env).communicate(timeout=120)
        assert out == "(5.0, '')\n", err

        assert processes.start("database", "stop", env=env).communicate()[0] == "The database has stopped.\n"
        assert not Server(home).is_ready()
    finally:
        Server(home).stop()


def test_a_bad_setting_is_named_without_a_traceback(tmp_path):
    env = {"PLANARA_HOME": tmp_path, "PLANARA_MAX_IN_FLIGHT": "many"}
    _, err = processes.start("nightly_eval", env=env).communicate()
    assert err == "PLANARA_MAX_IN_FLIGHT must be a whole number above 0, not 'many'.\n"
