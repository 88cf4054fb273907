"""The real commands behind a real PgBouncer in transaction mode."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg
import pytest
from django.db import connection

from planara_eval.database.server import USER
from tests.support.assistant import ScriptedAssistant
from tests.support.embeddings import FakeEmbeddings
from tests.support.processes import kill_with_descendants, start, wait_until

PROGRAM = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
POOL_SIZE = 4
pytestmark = pytest.mark.skipif(not (PROGRAM or os.environ.get("REQUIRE_PGBOUNCER")), reason="needs pgbouncer")


@pytest.fixture
def pooler(db):
    """The address of an empty database: `pooled` in transaction mode, and `whole` in session mode."""
    host = connection.settings_dict["HOST"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = f"host={host} port=5432 user={USER} dbname=pooled"
    with (
        psycopg.connect(host=host, user=USER, dbname="postgres", autocommit=True) as admin,
        tempfile.TemporaryDirectory() as folder,
    ):
        admin.execute("CREATE DATABASE pooled")
        Path(folder).chmod(0o755)
        (ini := Path(folder, "pgbouncer.ini")).write_text(f"""
[databases]
pooled = {server}
whole = {server} pool_mode=session
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {POOL_SIZE}
; So that one client's transactions reach different connections.
server_round_robin = 1
""")
        # It refuses to run as root, and must be the user who owns the database's socket.
        process = subprocess.Popen([PROGRAM, "--quiet", *(["--user=nobody"] if os.geteuid() == 0 else []), ini])
        try:
            wait_until(lambda: is_listening(port))
            yield f"postgresql://{USER}@127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()
            admin.execute("DROP DATABASE pooled WITH (FORCE)")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def left_in_sessions(url):
    """The settings, prepared statements and locks that the pool's connections would hand to the next client."""
    clients = [psycopg.connect(url) for _ in range(POOL_SIZE)]
    leftovers = """
        SELECT name FROM pg_settings WHERE source = 'session'
            -- PgBouncer keeps the first two for each client, and every transaction resets the others.
            AND name NOT IN ('application_name', 'TimeZone', 'transaction_isolation', 'transaction_read_only')
        UNION SELECT statement FROM pg_prepared_statements
        UNION SELECT locktype FROM pg_locks WHERE locktype = 'advisory'
    """
    # Each stays in its transaction, so together they see every connection.
    found = [name for client in clients for (name,) in client.execute(leftovers)]
    for client in clients:
        client.close()
    return found


def test_the_whole_job(pooler, serve, tmp_path):
    env = {
        "DATABASE_URL": f"{pooler}/pooled",
        "PLANARA_HOME": tmp_path / "home",
        "PLANARA_ALLOWED_NETWORKS": "127.0.0.0/8",
        "OPENAI_BASE_URL": f"{serve(FakeEmbeddings().handle)}/v1",
        "OPENAI_API_KEY": "sk-not-a-real-key",
        "PLANARA_EMBEDDING_MODEL": "bag-of-words",
    }

    def finish(process, code=0):
        out, err = process.communicate(timeout=180)
        assert process.returncode == code and "Traceback" not in err, out + err
        return out if code == 0 else err

    def launch(*arguments, **more):
        return start(*arguments, env=env | more, cwd=tmp_path)

    def api(route, body=None):
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(f"{address}/api/v1/{route}", data, headers), timeout=60) as reply:
            return json.load(reply)

    (tmp_path / "golden.csv").write_text("query,expected_facts\nHow many bolts?,3 bolts\n")
    (tmp_path / "pump.md").write_text("# Pump\n\nRemove the 3 bolts.")
    acme = {"slug": "acme", "target": {"url": serve(ScriptedAssistant().handle)}, "schedule": False}
    acme |= {"queries": "golden.csv", "documents": "pump.md"}
    (tmp_path / "planara.json").write_text(json.dumps({"namespaces": [acme]}))

    # Both find the database empty, and only one may migrate it.
    for process in [launch("configure", "planara.json"), launch("prune", "--days", 400)]:
        finish(process)
    site = start("serve", "--port", 0, env=env, stderr=None)
    try:
        run = launch("nightly_eval", "--lock-baseline", "--json")
        key = re.search(r"pln_\S+", finish(launch("create_api_key", "--namespace", "acme")))[0]
        assert json.loads(finish(run))["runs"][0]["results"][0]["outcome"] == "passed"
        address = re.search(r"http://[^/]+", site.stdout.readline())[0]
        assert "3 bolts" in str(api("search", {"query": "bolts"}))
        queued = api("runs", {})
        wait_until(lambda: api(f"runs/{queued['id']}")["state"] == "complete")
    finally:
        kill_with_descendants(site)

    direct = {"DATABASE_DIRECT_URL": f"{pooler}/whole"}
    refused = launch("database", "backup", "all.dump")
    finish(launch("database", "backup", "all.dump", **direct))
    assert "Set DATABASE_DIRECT_URL" in finish(refused, code=1)
    finish(launch("database", "restore", "all.dump", **direct))
    finish(launch("export_queries", "--namespace", "acme", "out.csv"))
    assert "How many bolts?" in (tmp_path / "out.csv").read_text()
    assert left_in_sessions(env["DATABASE_URL"]) == []
