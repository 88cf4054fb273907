"""How to reach a namespace's assistant."""

from django.db import models
from django.utils import timezone

from tenants.models import Owned
from tenants.secrets import SealedField


class Target(Owned):
    DEFAULT = "default"

    name = models.SlugField(max_length=64, default=DEFAULT, db_index=False)
    # Fit to show and to snapshot: every secret is in `secrets`.
    config = models.JSONField()
    secrets = SealedField(editable=False)
    updated_at = models.DateTimeField(default=timezone.now, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["namespace", "name"], name="target_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_builtin(self) -> bool:
        return bool(self.config.get("builtin"))

    @property
    def address(self) -> str:
        return "the built-in assistant" if self.is_builtin else self.config["url"]
