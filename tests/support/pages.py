"""Reads a page as a person does."""

from html import unescape

from django.utils.html import strip_tags


def words(response):
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(response.text)).split())
