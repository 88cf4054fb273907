"""The migrated, empty database as SQL. Migrating takes ten seconds or more, so it is done once for each set of
migrations, and not in every pytest process."""

import hashlib
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from planara_eval.database.server import NAME, USER, Server, cache_folder, program
from tests.support.processes import start

ROOT = Path(__file__).parents[2]


def _client(name, server, database, *arguments):
    where = ["--host", server.socket_folder, "--port", "5432", "--username", USER, "--dbname", database]
    subprocess.run([program(name), *where, *arguments], check=True, stdout=subprocess.DEVNULL)


def _dump():
    digest = hashlib.sha256(repr([settings.INSTALLED_APPS, *map(version, ("django", "django-q2"))]).encode())
    for path in [ROOT / "requirements.txt", *sorted(ROOT.glob("*/migrations/*.py"))]:
        digest.update(path.read_bytes())
    dump = cache_folder() / "test-schemas" / f"{digest.hexdigest()[:20]}.sql"
    dump.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(dump.with_suffix(".lock")), tempfile.TemporaryDirectory() as home:
        if not dump.exists():
            server = Server(Path(home).resolve())
            try:
                migrating = start("migrate", env={"PLANARA_HOME": home})
                _, errors = migrating.communicate()
                assert migrating.returncode == 0, errors
                _client("pg_dump", server, NAME, "--file", dump.with_suffix(".draft"))
            finally:
                server.stop()
            dump.with_suffix(".draft").rename(dump)
    return dump


def load_schema(home, database=NAME):
    """Gives an empty database of the installation in `home` its tables."""
    server = Server(Path(home).resolve())
    server.start()
    _client("psql", server, database, "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file", _dump())
