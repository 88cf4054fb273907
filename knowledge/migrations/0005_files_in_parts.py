import hashlib
from typing import Any

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

PART_BYTES = 2**20


def split_files(apps: Any, schema_editor: Any) -> None:
    SourceFile, FilePart, Upload = (apps.get_model("knowledge", name) for name in ("SourceFile", "FilePart", "Upload"))

    def split(source: Any, data: bytes) -> None:
        for position, start in enumerate(range(0, len(data), PART_BYTES)):
            part = data[start : start + PART_BYTES]
            FilePart.objects.create(namespace_id=source.namespace_id, source=source, position=position, data=part)
        SourceFile.objects.filter(pk=source.pk).update(size=len(data))

    # A table can't be altered while checks of its keys are pending.
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for key in SourceFile.objects.values_list("pk", flat=True):
        source = SourceFile.objects.get(pk=key)
        split(source, bytes(source.data))
    for key in Upload.objects.filter(state="waiting").values_list("pk", flat=True):
        upload = Upload.objects.get(pk=key)
        data = bytes(upload.data)
        source, is_new = SourceFile.objects.get_or_create(
            namespace_id=upload.namespace_id, digest=hashlib.sha256(data).hexdigest(), defaults={"data": b""}
        )
        if is_new:
            split(source, data)
        Upload.objects.filter(pk=key).update(source=source, is_id_given=True, embedded=0)


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0004_search_entries"),
        ("tenants", "0003_screening"),
    ]

    operations = [
        migrations.AddField(
            model_name="document",
            name="merged_into",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="knowledge.document"
            ),
        ),
        migrations.AddField(
            model_name="document",
            name="similar_to",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="knowledge.document"
            ),
        ),
        migrations.AddField(
            model_name="document",
            name="similarity",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="documentrevision",
            name="content",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="knowledge.sourcefile"
            ),
        ),
        migrations.AddField(
            model_name="documentrevision",
            name="fingerprint",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), null=True, size=None),
        ),
        migrations.AddField(
            model_name="documentrevision",
            name="reader_version",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AlterField(
            model_name="documentrevision", name="reader_version", field=models.PositiveSmallIntegerField(default=2)
        ),
        migrations.AddField(
            model_name="sourcefile",
            name="size",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="upload",
            name="content",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="knowledge.sourcefile"
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="is_cancelled",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="upload",
            name="is_id_given",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="upload",
            name="pages",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="upload",
            name="pages_read",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="upload",
            name="replaces",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="knowledge.documentrevision",
            ),
        ),
        migrations.AddField(
            model_name="upload",
            name="source",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="knowledge.sourcefile"
            ),
        ),
        migrations.CreateModel(
            name="FilePart",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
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
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="knowledge.sourcefile",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("source", "position"), name="file_part_once")],
            },
        ),
        # Uncompressed, so that a range of a part can be read without the rest. PDF and Word files are compressed already.
        migrations.RunSQL("ALTER TABLE knowledge_filepart ALTER data SET STORAGE EXTERNAL"),
        migrations.RunPython(split_files),
        migrations.RemoveField(
            model_name="sourcefile",
            name="data",
        ),
        migrations.RemoveField(
            model_name="upload",
            name="data",
        ),
    ]
