"""Puts a page's breadcrumbs in the sidebar's words."""

from typing import Any

from django import template
from django.urls import resolve

from planara_eval.navigation import SECTIONS, address

register = template.Library()


@register.filter
def as_in_sidebar(crumbs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Django starts them with the app, which means nothing to users."""
    if not crumbs[0].get("link") or resolve(str(crumbs[0]["link"])).url_name != "app_list":
        return crumbs
    _, listing, *rest = crumbs
    for section, lines in SECTIONS.items():
        for title, _, place in lines:
            if address(place) == listing["link"]:
                return [*([{"title": section}] if section else []), {**listing, "title": title}, *rest]
    return [listing, *rest]
