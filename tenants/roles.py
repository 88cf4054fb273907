"""What a member may do in a namespace, and what an API key may."""

from django.db import models


class Role(models.IntegerChoices):
    """Each role may do all that the one before it may."""

    VIEWER = 1
    REVIEWER = 2
    ADMIN = 3

    @property
    def with_article(self) -> str:
        return f"{'an' if self == Role.ADMIN else 'a'} {self.label.lower()}"


ROLE_HELP = (
    "Viewers read. Reviewers also edit queries, start runs, triage and acknowledge. "
    "Admins also lock baselines, approve fixes and manage settings."
)


class Scope(models.TextChoices):
    READ = "read", "Read queries, runs, alerts, fixes and tuning"
    RUNS = "runs", "Start and follow runs"
    FEEDBACK = "feedback", "Post feedback"
    TRAFFIC = "traffic", "Post turns and traces"
    DOCUMENTS = "documents", "Upload documents"
    SEARCH = "search", "Search, and ask the built-in assistant"
    TUNING = "tuning", "Fetch the tuning"
    DIAGNOSTICS = "diagnostics", "Fetch diagnostic templates and post sessions"
