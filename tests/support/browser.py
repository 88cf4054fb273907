"""Chromium against a live server. A console error or a request to another host fails the test."""

import asyncio
import os
import shutil
from dataclasses import dataclass, field

import pytest
from asgiref.sync import AsyncToSync
from django.conf import settings
from django.db import connection, connections

from tenants.roles import Role
from tests.support.people import logged_in, member

# The first has no windows or toolbars to draw, and takes half the time.
PROGRAMS = ("chromium-headless-shell", "chromium")
FLAGS = [
    # Otherwise a graphics card is emulated.
    "--disable-gpu",
    "--disable-software-rasterizer",
    # No request leaves the machine. Playwright's routes could refuse them too, but turn off the browser's cache.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]


@dataclass
class Browser:
    page: object
    url: str
    problems: list = field(default_factory=list)
    also_allowed: list = field(default_factory=list)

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
        self.page.on("request", self._check)

    def _check(self, request):
        if not request.url.startswith((self.url, "data:", "blob:", *self.also_allowed)):
            self.problems.append(f"outside request: {request.url}")


def _outside_the_loop(call):
    def wrapped(*args, **kwargs):
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            return call(*args, **kwargs)
        finally:
            asyncio._set_running_loop(loop)

    return wrapped


@pytest.fixture(scope="session")
def _chromium():
    """Gives the browser and its event loop."""
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)(f"Put {' or '.join(PROGRAMS)} on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=program, args=FLAGS)
        loop = asyncio.get_running_loop()
        # Other tests run loops of their own on this thread.
        asyncio._set_running_loop(None)
        yield running, loop
        asyncio._set_running_loop(loop)
        running.close()


@pytest.fixture
def browser(_chromium, transactional_db, live_server, monkeypatch):
    """`page = browser.log_in(namespace)`, then `browser.visit(path)`. `page` is Playwright's, in a new profile."""
    running, loop = _chromium
    # Playwright keeps an event loop on this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    monkeypatch.setattr(AsyncToSync, "__call__", _outside_the_loop(AsyncToSync.__call__))
    # As `serve` does. A new connection costs more than most requests.
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 300)
    asyncio._set_running_loop(loop)
    try:
        with running.new_context(viewport={"width": 1400, "height": 900}) as context:
            context.set_default_timeout(20_000)
            session = Browser(context.new_page(), live_server.url)
            session.watch()
            yield session
            connections.close_all()
    finally:
        asyncio._set_running_loop(None)
    assert session.problems == []
