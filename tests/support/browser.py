"""Chromium against a live server. A console error or a request to another host fails the test."""

import asyncio
import os
import shutil
from dataclasses import dataclass, field

import pytest
from asgiref.sync import AsyncToSync
from django.conf import settings
from django.db import connections

from tenants.roles import Role
from tests.support.people import logged_in, member


@dataclass
class Browser:
    page: object
    url: str
    problems: list = field(default_factory=list)

    def log_in(self, namespace, role=Role.ADMIN):
        return self.log_in_as(member(namespace, role))

    def log_in_as(self, user):
        name = settings.SESSION_COOKIE_NAME
        self.page.context.add_cookies([{"name": name, "value": logged_in(user).cookies[name].value, "url": self.url}])
        return self.visit("/admin/")

    def visit(self, path):
        self.page.goto(self.url + path)
        return self.page

    def watch(self):
        self.page.on("console", lambda line: line.type == "error" and self.problems.append(line.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.route(lambda url: not url.startswith((self.url, "data:", "blob:")), self._refuse)

    def _refuse(self, route):
        self.problems.append(f"outside request: {route.request.url}")
        route.abort()


def _outside_the_loop(call):
    def wrapped(*args, **kwargs):
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return call(*args, **kwargs)
        finally:
            asyncio._set_running_loop(loop)

    return wrapped


@pytest.fixture
def browser(transactional_db, live_server, monkeypatch):
    """`page = browser.log_in(namespace)`, then `browser.visit(path)`. `page` is Playwright's."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("There is no `chromium` on PATH.")
    from playwright.sync_api import sync_playwright

    # Playwright keeps an event loop on this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    monkeypatch.setattr(AsyncToSync, "__call__", _outside_the_loop(AsyncToSync.__call__))
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=chromium)
        page = running.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(20_000)
        session = Browser(page, live_server.url)
        session.watch()
        yield session
        connections.close_all()
        running.close()
    assert session.problems == []
