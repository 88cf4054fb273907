"""Backs the database up with pg_dump, and puts a backup in its place in one transaction."""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.db import connection
from django.utils import timezone
from psycopg.conninfo import make_conninfo

from core.errors import Refused
from core.files import check_writable, replacing
from planara_eval.database.server import program
from tenants.models import Namespace

OUR_TABLE = Namespace._meta.db_table


def back_up(path: Path) -> None:
    """The file appears whole or not at all, and only its owner may read it."""
    check_writable(path)
    _require_direct()
    if OUR_TABLE not in connection.introspection.table_names():
        raise Refused("This database is empty, so there is nothing to back up. Check PLANARA_HOME and DATABASE_URL.")
    dump = partial(_run, "pg_dump", "--format=custom", _database(), failure="The backup failed")
    with replacing(path) as draft:
        if draft == path:
            # A stream. To pg_dump, /dev/stdout would be another one.
            with path.open("wb") as stream:
                dump(output=stream)
        else:
            draft.chmod(0o600)
            dump(f"--file={draft}")


def restore(path: Path) -> Path | None:
    """Returns where the data that it replaced was saved, if there was any."""
    _require_direct()
    unusable = f"{path} is not a whole backup from `planara-eval database backup`, so nothing was changed"
    if f"TABLE public {OUR_TABLE} " not in _run("pg_restore", "--list", str(path.absolute()), failure=unusable):
        raise Refused(f"{unusable}.")
    settings.PLANARA_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=settings.PLANARA_HOME) as script:
        options = ("--no-owner", "--no-privileges", "--no-comments", f"--file={script.name}")
        _run("pg_restore", *options, str(path.absolute()), failure=unusable)
        # Servers before 17 don't know this setting.
        head = script.read(4096).replace(b"SET transaction_timeout", b"--  transaction_timeout")
        os.pwrite(script.fileno(), head, 0)
        tables, saved = connection.introspection.table_names(), None
        if OUR_TABLE in tables:
            saved = settings.PLANARA_HOME / "backups" / f"before-restore-{timezone.now():%Y%m%dT%H%M%S.%f}.dump"
            back_up(saved)
        elif tables:
            raise Refused("This database holds another program's tables. Restore into an empty one.")
        drops = [f"--command=DROP TABLE {connection.ops.quote_name(table)} CASCADE" for table in tables]
        all_or_nothing = ("--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1")
        drops.insert(0, "--command=SET client_min_messages = error")
        failure = "The restore failed, and nothing was changed"
        _run("psql", *all_or_nothing, *drops, f"--file={script.name}", _database(), failure=failure)
    return saved


def _direct() -> dict[str, Any]:
    return settings.PLANARA_DIRECT_DATABASE or connection.settings_dict


def _require_direct() -> None:
    """pg_dump and its script empty the session's search path, which a pooler would hand on to the site's requests."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        # A pooler makes up the process id that it tells its client.
        is_pooled = cursor.fetchone()[0] != connection.connection.info.backend_pid
    if is_pooled and not settings.PLANARA_DIRECT_DATABASE:
        raise Refused(
            "DATABASE_URL leads through a pooler, and backups and restores need a session of their own. "
            "Set DATABASE_DIRECT_URL to the same database's own address, or to a pool in session mode."
        )


def _database() -> str:
    """The connection, without its password: other users can read a command line."""
    known = _direct()
    given = {"host": known["HOST"], "port": known["PORT"], "user": known["USER"], "dbname": known["NAME"]}
    given |= known["OPTIONS"] | {"password": None}
    return f"--dbname={make_conninfo('', **{name: value for name, value in given.items() if value})}"


def _run(name: str, *arguments: str, failure: str, output: IO[bytes] | int = subprocess.PIPE) -> str:
    environment = dict(os.environ)
    if password := _direct()["PASSWORD"] or _direct()["OPTIONS"].get("password"):
        environment["PGPASSWORD"] = password
    done = subprocess.run(
        [program(name), *arguments],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        raise Refused(f"{failure}: {done.stderr.strip()}")
    return done.stdout or ""
