"""Facts that a query expects, that a manual used to state, and that none states now."""

from django.db import models
from django.utils import timezone

from evals.models import Query
from evals.queries.spec import Status, as_line
from knowledge.models import Chunk
from tenants.models import Owned


class StaleFact(Owned):
    query = models.ForeignKey(Query, on_delete=models.CASCADE, related_name="+")
    # The part of the query's content that holds the fact: {"expected_facts": ["27 Nm"]}.
    expects = models.JSONField()
    old = models.ForeignKey(Chunk, on_delete=models.CASCADE, related_name="+")
    # What took the old passage's place, if anything did.
    new = models.ForeignKey(Chunk, null=True, on_delete=models.SET_NULL, related_name="+")
    new_fact = models.TextField(blank=True, help_text="The fact with the manual's new value, where that is plain.")
    found_at = models.DateTimeField(default=timezone.now)
    dismissed_by = models.CharField(max_length=200, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return str(self.query)

    @classmethod
    def open(cls) -> models.QuerySet["StaleFact"]:
        """An edit of the query or the passage's return closes one at once, before any worker has looked."""
        is_back = models.Exists(Chunk.objects.filter(is_current=True, digest=models.OuterRef("old__digest")))
        still_expected = cls.objects.filter(~is_back, dismissed_by="", query__content__contains=models.F("expects"))
        return still_expected.exclude(query__status=Status.RETIRED)

    @property
    def fact(self) -> str:
        [[fact]] = self.expects.values()
        return as_line(fact)


class StaleCheck(Owned):
    """Digests of the namespace's documents and queries, as they were when they were last compared."""

    documents = models.CharField(max_length=100)
    queries = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["namespace"], name="stale_check_once")]

    def __str__(self) -> str:
        return self.documents
