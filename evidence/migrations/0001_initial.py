"""Takes over the tables that `evals` made and then renamed."""

import uuid
from typing import Any

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.db.models.functions.datetime
import django.utils.timezone
from django.db import migrations, models


def move_content_types(apps: Any, schema_editor: Any) -> None:
    """Permissions and the admin's log point at these rows, so they move too."""
    names = [model._meta.model_name for model in apps.get_app_config("evidence").get_models()]
    content_types = apps.get_model("contenttypes", "ContentType").objects
    content_types.filter(app_label="evals", model__in=names).update(app_label="evidence")
    content_types.clear_cache()


MODELS = [
    migrations.CreateModel(
        name="Draft",
        fields=[
            ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
            ("content", models.TextField()),
            ("content_sha256", models.CharField(max_length=64)),
            ("is_sound", models.BooleanField()),
            ("sha256", models.CharField(max_length=64)),
            ("criteria_sha256", models.CharField(max_length=64)),
            (
                "namespace",
                models.ForeignKey(
                    editable=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="+",
                    to="tenants.namespace",
                ),
            ),
        ],
    ),
    migrations.CreateModel(
        name="DraftReview",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("sha256", models.CharField(db_index=True, max_length=64)),
            ("criteria_sha256", models.CharField(max_length=64)),
            ("verdict", models.CharField(max_length=20)),
            ("reason", models.TextField()),
            ("reviewer", models.CharField(max_length=200)),
            ("at", models.DateTimeField(default=django.utils.timezone.now)),
            (
                "draft",
                models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="evidence.draft"),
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
        ],
        options={
            "ordering": ["-id"],
        },
    ),
    migrations.CreateModel(
        name="EvidenceCase",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("key", models.CharField(max_length=200, verbose_name="case")),
            ("content", models.JSONField()),
            ("held_out", models.BooleanField(default=False)),
            ("retired", models.BooleanField(default=False)),
            (
                "namespace",
                models.ForeignKey(
                    editable=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="+",
                    to="tenants.namespace",
                ),
            ),
        ],
        options={
            "verbose_name": "case",
            "ordering": ["id"],
        },
    ),
    migrations.AddField(
        model_name="draft",
        name="case",
        field=models.ForeignKey(
            on_delete=django.db.models.deletion.CASCADE, related_name="drafts", to="evidence.evidencecase"
        ),
    ),
    migrations.CreateModel(
        name="ModelPrice",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            (
                "model",
                models.CharField(
                    help_text="The id that the provider reports, or the name that you ask for.", max_length=200
                ),
            ),
            ("currency", models.CharField(default="USD", max_length=10)),
            (
                "input",
                models.DecimalField(
                    decimal_places=4,
                    max_digits=16,
                    validators=[django.core.validators.MinValueValidator(0)],
                    verbose_name="a million input tokens",
                ),
            ),
            (
                "cached_input",
                models.DecimalField(
                    blank=True,
                    decimal_places=4,
                    help_text="Empty if they cost the same as other input.",
                    max_digits=16,
                    null=True,
                    validators=[django.core.validators.MinValueValidator(0)],
                    verbose_name="a million cached input tokens",
                ),
            ),
            (
                "output",
                models.DecimalField(
                    decimal_places=4,
                    max_digits=16,
                    validators=[django.core.validators.MinValueValidator(0)],
                    verbose_name="a million output tokens",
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
        ],
        options={
            "ordering": ["model"],
        },
    ),
    migrations.CreateModel(
        name="Suite",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("name", models.CharField(max_length=200)),
            ("description", models.TextField(blank=True)),
            (
                "namespace",
                models.ForeignKey(
                    editable=False,
                    on_delete=django.db.models.deletion.CASCADE,
                    related_name="+",
                    to="tenants.namespace",
                ),
            ),
        ],
        options={
            "ordering": ["name"],
        },
    ),
    migrations.CreateModel(
        name="HeldOutUse",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ("actor", models.CharField(max_length=200, verbose_name="by")),
            ("purpose", models.CharField(max_length=200)),
            ("keys", django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=200), size=None)),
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
                "suite",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="held_out_uses", to="evidence.suite"
                ),
            ),
        ],
        options={
            "verbose_name": "use of held-out cases",
            "verbose_name_plural": "uses of held-out cases",
            "ordering": ["-id"],
        },
    ),
    migrations.AddField(
        model_name="evidencecase",
        name="suite",
        field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="evidence.suite"),
    ),
    migrations.CreateModel(
        name="Comparison",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            (
                "state",
                models.CharField(
                    choices=[("waiting", "Waiting"), ("done", "Done"), ("failed", "Failed")],
                    default="waiting",
                    editable=False,
                    max_length=20,
                ),
            ),
            ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), editable=False)),
            ("lease", models.UUIDField(editable=False, null=True)),
            ("attempts", models.PositiveSmallIntegerField(default=0, editable=False)),
            ("error", models.TextField(blank=True, editable=False)),
            ("finished_at", models.DateTimeField(editable=False, null=True)),
            ("held_out", models.BooleanField()),
            ("uploaded", models.BooleanField(default=False)),
            ("plan", models.JSONField()),
            ("inputs", models.JSONField()),
            ("gate", models.CharField(blank=True, max_length=20)),
            ("started_by", models.CharField(max_length=200)),
            ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="started")),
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
                "suite",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="comparisons", to="evidence.suite"
                ),
            ),
        ],
        options={
            "ordering": ["-id"],
            "abstract": False,
        },
    ),
    migrations.CreateModel(
        name="Trial",
        fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
            ("side", models.CharField(choices=[("baseline", "Baseline"), ("candidate", "Candidate")], max_length=20)),
            ("key", models.CharField(max_length=200)),
            ("repeat", models.PositiveSmallIntegerField()),
            ("retry_asked_by", models.CharField(blank=True, max_length=200)),
            ("was_retried", models.BooleanField(default=False)),
            ("sent_at", models.DateTimeField(null=True)),
            ("is_done", models.BooleanField(default=False)),
            ("response", models.TextField(default="null")),
            ("error", models.TextField(blank=True)),
            ("model", models.CharField(blank=True, max_length=200)),
            ("latency_ms", models.PositiveIntegerField(null=True)),
            ("prompt_tokens", models.PositiveIntegerField(null=True)),
            ("completion_tokens", models.PositiveIntegerField(null=True)),
            ("cached_tokens", models.PositiveIntegerField(null=True)),
            (
                "comparison",
                models.ForeignKey(
                    on_delete=django.db.models.deletion.CASCADE, related_name="trials", to="evidence.comparison"
                ),
            ),
            (
                "draft",
                models.ForeignKey(
                    null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="evidence.draft"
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
        ],
        options={
            "ordering": ["id"],
        },
    ),
    migrations.AddConstraint(
        model_name="draft",
        constraint=models.UniqueConstraint(fields=("case", "content_sha256"), name="draft_once"),
    ),
    migrations.AddConstraint(
        model_name="modelprice",
        constraint=models.UniqueConstraint(fields=("namespace", "model"), name="model_price_once"),
    ),
    migrations.AddConstraint(
        model_name="suite",
        constraint=models.UniqueConstraint(fields=("namespace", "name"), name="suite_name"),
    ),
    migrations.AddConstraint(
        model_name="evidencecase",
        constraint=models.UniqueConstraint(fields=("suite", "key"), name="evidence_case_key"),
    ),
    migrations.AddIndex(
        model_name="comparison",
        index=models.Index(condition=models.Q(("state", "waiting")), fields=["due_at"], name="comparison_due"),
    ),
]


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("evals", "0006_move_evidence"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=MODELS),
        migrations.RunPython(move_content_types),
    ]
