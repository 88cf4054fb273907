"""Python checks as a team would write them, and a way to install them as a package does."""

import sys
import threading
from functools import cache

from evals.grading import plugins

RELEASED = threading.Event()


def max_words(answer, *, limit):
    return len(answer.text.split()) <= limit, f"it has {len(answer.text.split())} words"


def quotes_a_source(answer):
    return any(source.text and source.text in answer.text for source in answer.sources)


def crashes(answer):
    raise KeyError("postgres://operator:hunter2@db")


def exits(answer):
    sys.exit(0)


def hangs(answer):
    return RELEASED.wait(30)


def returns(answer, *, value):
    return value


def install(monkeypatch, folder, *, version="1.0", **others):
    names = ("max_words", "quotes_a_source", "crashes", "exits", "hangs", "returns")
    points = {name: f"{__name__}:{name}" for name in names} | others
    info = folder / version / f"team_checks-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: team-checks\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[{plugins.GROUP}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.syspath_prepend(info.parent)
    # A cache of its own, which goes when the test ends.
    monkeypatch.setattr(plugins, "installed", cache(plugins.installed.__wrapped__))
