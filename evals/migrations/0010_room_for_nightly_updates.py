from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("evals", "0009_history_indexes")]

    operations = [
        # Each run updates all of its queries. With room on their own pages, that writes to none of the indexes.
        migrations.RunSQL("ALTER TABLE evals_query SET (fillfactor = 45)", "ALTER TABLE evals_query RESET (fillfactor)")
    ]
