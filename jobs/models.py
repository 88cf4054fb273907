"""The tables of tasks and their files."""

from django.db import models
from django.utils import timezone

from jobs.leases import Leased
from tenants.models import Owned
from tenants.secrets import SealedField


class Task(Leased):
    """Long work that a person asked for on a page. `jobs.tasks` queues it, and shows how far it is."""

    PAUSES_S = (10, 60)

    kind = models.CharField(max_length=40)
    # What it works on, such as one fix. A subject has one waiting task at a time.
    subject = models.CharField(max_length=300)
    title = models.TextField()
    # The page that it was asked for on, or that shows its effect.
    page = models.TextField()
    arguments = models.JSONField(default=dict)
    requested_by = models.CharField(max_length=200)
    requested_at = models.DateTimeField(default=timezone.now)

    stage = models.CharField(max_length=100, blank=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    # It has begun to save, and so can't be cancelled.
    is_saving = models.BooleanField(default=False)
    is_cancelled = models.BooleanField(default=False)

    summary = models.TextField(blank=True)
    # A file to download, if it has a name.
    filename = models.TextField(blank=True)
    # What it found, if that is for its page to show.
    findings = models.JSONField(null=True)

    class Meta(Leased.Meta):
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["namespace", "subject"], condition=models.Q(state="waiting"), name="one_task_a_subject"
            )
        ]

    def __str__(self) -> str:
        return self.title


class FilePart(Owned):
    """A megabyte or so of a task's file. It is encrypted, since an upload may hold what is masked once it is read."""

    OUTPUT = 0

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="parts")
    # The files that the task was given count from 1.
    file = models.PositiveSmallIntegerField()
    sealed = SealedField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Part {self.pk}"
