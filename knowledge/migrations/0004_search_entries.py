"""The tables that search reads. They are filled after `migrate`, from the stored text and vectors."""

from typing import Any

import django.contrib.postgres.fields
import django.db.models.deletion
from django.core.management.base import CommandError
from django.db import migrations, models

import core.database


def require_pgvector(apps: Any, editor: Any) -> None:
    with editor.connection.cursor() as cursor:
        cursor.execute("SELECT to_regprocedure('binary_quantize(vector)')")
        if cursor.fetchone()[0] is None:
            raise CommandError(
                "Search needs pgvector 0.7 or later. Install it on the server, have a superuser run "
                "`ALTER EXTENSION vector UPDATE;` in this database, and migrate again."
            )


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0003_chunk_from_ocr"),
        ("tenants", "0003_screening"),
    ]

    operations = [
        migrations.RunPython(require_pgvector, migrations.RunPython.noop),
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("version", models.PositiveIntegerField(help_text="Of the rules that made its terms.")),
                ("chunks", models.PositiveIntegerField()),
                ("length", models.PositiveBigIntegerField(help_text="The number of terms in its chunks' texts.")),
                ("languages", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                (
                    "document",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="knowledge.document"
                    ),
                ),
                (
                    "namespace",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.namespace",
                    ),
                ),
                (
                    "revision",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="knowledge.documentrevision"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="QuestionSketch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("chunk", models.BigIntegerField()),
                ("bits", core.database.BitsField()),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.namespace",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.segment",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["namespace"], name="question_sketch_namespace")],
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(db_collation="C")),
                ("size", models.PositiveIntegerField()),
                ("chunks", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("counts", django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None)),
                ("lengths", django.contrib.postgres.fields.ArrayField(base_field=models.IntegerField(), size=None)),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.namespace",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.segment",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["namespace", "key"], include=("segment", "size"), name="posting_key")],
            },
        ),
        migrations.CreateModel(
            name="PieceSketch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("chunk", models.BigIntegerField()),
                ("bits", core.database.BitsField()),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.namespace",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.segment",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["namespace"], name="piece_sketch_namespace")],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "chunk",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="knowledge.chunk",
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "lot",
                    models.IntegerField(
                        help_text="A hash of the chunk. The lowest lots are the namespace's fixed sample."
                    ),
                ),
                (
                    "lengths",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        help_text="The number of terms in its heading, text and questions.",
                        size=None,
                    ),
                ),
                (
                    "pieces",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), help_text="The ids of its embeddings.", size=None
                    ),
                ),
                (
                    "questions",
                    django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None),
                ),
                ("terms", models.JSONField(help_text="For each term, its three counts in one number.")),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.namespace",
                    ),
                ),
                (
                    "segment",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="knowledge.segment",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
                "indexes": [models.Index(fields=["namespace", "lot", "chunk"], name="entry_sample")],
            },
        ),
        # An entry is read for each candidate of each search, so it stays in its row and uncompressed.
        migrations.RunSQL("ALTER TABLE knowledge_entry SET (toast_tuple_target = 8160)", migrations.RunSQL.noop),
    ]
