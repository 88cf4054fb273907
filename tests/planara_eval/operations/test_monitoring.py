import json
import re
from datetime import timedelta

from django.db import connection
from prometheus_client.parser import text_string_to_metric_families

from diagnosis.fixes.worker import attend_to_fixes
from evals.models import Night, Run
from tests.support import processes
from tests.support.assistant import WRONG


def test_metrics_need_their_token(client, db, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.PLANARA_METRICS_TOKEN = "t0ken"
    codes = [client.get("/metrics", headers={"Authorization": sent}).status_code for sent in ("", "Bearer é", "t0ken")]
    assert codes == [401, 401, 401]


def test_metrics_show_the_latest_run_and_its_alert(client, rig, settings):
    settings.PLANARA_METRICS_TOKEN = "t0ken"
    rig.add("pump", "valve")
    rig.lock()
    rig.assistant.script("pump", WRONG)
    rig.run()
    text = client.get("/metrics", headers={"Authorization": "Bearer t0ken"}).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["planara_official_pass_rate", "acme"] == 0.5
    assert values["planara_golden_queries", "acme", "failed"] == 1
    assert values["planara_open_alerts", "acme", "critical", "regression"] == 1
    assert values["planara_work_overdue_seconds", "integrations.delivery"] == 0


def test_metrics_and_the_fixes_job_read_no_old_run_or_night(client, rig, settings):
    def rows_read():
        with connection.cursor() as cursor:
            # With no statistics, the planner takes the tables for so small that it would read and sort them whole.
            cursor.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off")
            cursor.execute("SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables")
            return cursor.fetchone()[0]

    settings.PLANARA_METRICS_TOKEN = "t0ken"
    rig.add("pump")
    latest, owned = rig.run(), {"namespace": rig.namespace}
    times = [latest.created_at - timedelta(days) for days in range(1, 366)]
    Run.objects.bulk_create(Run(state="complete", created_at=at, finished_at=at, **owned) for at in times)
    Night.objects.bulk_create(Night(state="done", date=at.date(), **owned) for at in times)
    before = rows_read()
    assert 'pass_rate{namespace="acme"} 1.0' in client.get("/metrics", headers={"Authorization": "Bearer t0ken"}).text
    attend_to_fixes()
    assert 0 < rows_read() - before < 100


def test_behind_a_proxy_the_deployment_check_is_clean(tmp_path):
    env = {"PLANARA_HOME": tmp_path, "PLANARA_BASE_URL": "https://evals.example.com"}
    process = processes.start("check", "--deploy", "--fail-level", "WARNING", env=env)
    assert (process.communicate()[1], process.returncode) == ("", 0)


def test_a_log_line_is_json_and_names_its_namespace(rig, transactional_db):
    rig.add("pump")
    env = {**processes.on_test_database(), "PLANARA_LOG_FORMAT": "json", "PLANARA_LOG_LEVEL": "info"}
    _, said = processes.start("nightly_eval", env=env).communicate()
    [line] = [json.loads(line) for line in said.splitlines() if line.startswith("{")]
    assert re.fullmatch(r"Run \S+ is complete", line["message"])
    assert (line["level"], line["namespace"], line["exit_code"], "time" in line) == ("INFO", "acme", 0, True)
