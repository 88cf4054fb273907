"""The index by which a question finds the queries and topics that are worded like it."""

from django.db import models
from pgvector.django import VectorField

from core.text import one_line
from evals.models import Query
from sampling.models.turns import Topic
from tenants.models import Owned


class Wording(Owned):
    """The embedded question of a query or of a topic."""

    query = models.ForeignKey(Query, null=True, on_delete=models.CASCADE, related_name="+")
    topic = models.ForeignKey(Topic, null=True, on_delete=models.CASCADE, related_name="+")
    question = models.TextField()
    vector = VectorField()
    # Only the vectors of one embedding model are compared.
    model = models.CharField(max_length=200)

    def __str__(self) -> str:
        return one_line(self.question, 100)


class WordingKey(Owned):
    """A hash of one or two of a wording's terms, and of all that its paraphrases must share with it."""

    wording = models.ForeignKey(Wording, on_delete=models.CASCADE, related_name="+")
    key = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["key", "wording"], name="wording_by_key")]

    def __str__(self) -> str:
        return str(self.key)
