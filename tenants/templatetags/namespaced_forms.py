"""Replaces `{% csrf_token %}`, so that every form also says which namespace it was opened in."""

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from tenants.middleware import FORM_FIELD

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    token = CsrfTokenNode().render(context)
    namespace = getattr(context.get("request") or getattr(context, "request", None), "namespace", None)
    if namespace is None:
        return token
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, FORM_FIELD, namespace.slug)
