"""Queries under two more names, since the admin gives each model one page."""

from evals.models import Query


class Inbox(Query):
    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "inbox"


class Promotion(Query):
    class Meta:
        proxy = True
        verbose_name = verbose_name_plural = "promotion"
