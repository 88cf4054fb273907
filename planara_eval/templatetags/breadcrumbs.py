"""Puts a page's breadcrumbs in the sidebar's words."""

from typing import Any

from django import template
from django.urls import resolve

from planara_eval.navigation import line_of

register = template.Library()


@register.filter
def as_in_sidebar(crumbs: list[dict[str, Any]], path: str) -> list[dict[str, Any]]:
    """Django starts them with the app, which means nothing to users."""
    if crumbs[0].get("link") and resolve(str(crumbs[0]["link"])).url_name == "app_list":
        crumbs = crumbs[1:]
    if not (line := line_of(path)):
        return crumbs
    below = [] if path == line.link else [crumb for crumb in crumbs if crumb.get("link") != line.link]
    return [*([{"title": line.section}] if line.section else []), {"title": line.title, "link": line.link}, *below]
