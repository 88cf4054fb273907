"""Encrypts the paths of stored addresses, and masks them wherever 0.1.0 had copied them."""

from typing import Any

from django.db import migrations

from evals.targets.secrets import masked, path_mark
from tenants.secrets import seal

SEALED_KEYS = ("url", "headers", "body", "session", "auth")
REDIRECT = r"(It points to https?://[^/ ]+)/\S*(\. Redirects)"
COPIES = (
    # Results are found by their error, since reading every log would take long.
    ("evals_result", "log", "jsonb"),
    ("evals_result", "error", "text"),
    ("evals_run", "totals", "jsonb"),
    ("evals_run", "raised", "jsonb"),
    ("evals_alert", "message", "text"),
)


def hide(apps: Any, schema_editor: Any) -> None:
    for target in apps.get_model("evals", "Target").objects.filter(config__has_key="url"):
        if (shown := masked(target.config)) != target.config:
            settings = {key: target.config[key] for key in SEALED_KEYS if key in target.config}
            target.secrets = target.secrets or seal({"settings": settings, "variables": {}})
            target.config = shown
            target.save(update_fields=["config", "secrets"])
    runs = apps.get_model("evals", "Run").objects.filter(target__has_key="url").order_by()
    for snapshot in list(runs.values_list("target", flat=True).distinct()):
        runs.filter(target=snapshot).update(target=masked(snapshot) | path_mark(snapshot["url"]))
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(
            "UPDATE tenants_auditevent SET summary = regexp_replace(summary, %s, %s) WHERE action = ANY(%s)",
            [r"(: (?:https?://|\$\{)[^/?]*)[/?].+", r"\1/[secret]", ["target_saved", "target_removed"]],
        )
        for table, column, kind in COPIES:
            cursor.execute(
                f"UPDATE {table} SET {column} = regexp_replace({column}::text, %s, %s, 'g')::{kind} "
                f"WHERE {'error' if table == 'evals_result' else column}::text ~ %s",
                [REDIRECT, r"\1\2", "It points to "],
            )


class Migration(migrations.Migration):
    dependencies = [("evals", "0006_move_evidence"), ("tenants", "0001_initial")]
    operations = [migrations.RunPython(hide, migrations.RunPython.noop)]
