"""The evidence gate becomes an app. Its tables are renamed here, and `evidence` takes them over with their rows."""

from django.db import migrations

MODELS = ["trial", "draftreview", "draft", "comparison", "heldoutuse", "evidencecase", "suite", "modelprice"]


class Migration(migrations.Migration):
    dependencies = [("evals", "0005_stale_and_approved")]

    operations = [
        *(migrations.AlterModelTable(name, f"evidence_{name}") for name in MODELS),
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel(name) for name in MODELS]),
    ]
