"""Which version of each diagnostic template its queries were made from."""

from django.db import models

from knowledge.models import DiagnosticTemplate, TemplateVersion
from tenants.models import Owned


class SampledTemplate(Owned):
    template = models.OneToOneField(DiagnosticTemplate, on_delete=models.CASCADE, related_name="sampled")
    version = models.ForeignKey(TemplateVersion, on_delete=models.CASCADE, related_name="+")

    def __str__(self) -> str:
        return str(self.version)
