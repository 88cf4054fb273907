"""django-q2's rows name functions, and those of 0.1.0 have moved."""

from typing import Any

from django.db import migrations


def rename_functions(apps: Any, schema_editor: Any) -> None:
    apps.get_model("django_q", "Schedule").objects.filter(func="planara_eval.tick.tick").update(
        func="planara_eval.jobs.tick"
    )
    # A waiting task holds no work: the next tick finds the same rows.
    apps.get_model("django_q", "OrmQ").objects.filter(key="planara").delete()


class Migration(migrations.Migration):
    dependencies = [("django_q", "0019_alter_task_options_alter_ormq_key_alter_ormq_lock_and_more")]

    operations = [migrations.RunPython(rename_functions)]
