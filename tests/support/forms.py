"""Submits a page's form as a browser would: with what it shows, and the changes given."""

import re

from django.forms import CheckboxInput


def shown_in(page):
    data = dict(re.findall(r'name="(_seen|_nonce)" value="([^"]*)"', page.text))
    for field in page.context["form"]:
        value = field.value()
        if as_posted := getattr(field.field.widget, "as_posted", None):
            data |= as_posted(field.html_name, value)
        elif value is not None and (value or not isinstance(field.field.widget, CheckboxInput)):
            data[field.html_name] = "on" if value is True else str(value).replace("\n", "\r\n")
    return data


def submit(client, url, /, **changes):
    return client.post(url, shown_in(client.get(url)) | changes, follow=True)


def errors_in(page):
    return {name: " ".join(messages) for name, messages in page.context["form"].errors.items()}
