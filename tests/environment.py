"""Loaded before Django's settings: the tests get an embedded database of their own, in a scratch home."""

import gc
import os
import shutil
import tempfile
from pathlib import Path

from planara_eval.database.server import Server

# As the command does. At the default, collecting garbage takes a large share of a long test run.
gc.set_threshold(50_000)
for name in list(os.environ):
    if name.startswith(("PLANARA_", "OPENAI_", "DATABASE_URL")) and name != "PLANARA_CACHE":
        del os.environ[name]
HOME = Path(tempfile.mkdtemp(prefix="planara-test-")).resolve()
os.environ["PLANARA_HOME"] = str(HOME)


def pytest_unconfigure():
    Server(HOME).stop()
    shutil.rmtree(HOME, ignore_errors=True)
