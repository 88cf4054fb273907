"""Tasks for a child process that behave as a parser does on a file that breaks it."""

import os
import signal
import time


def pid(ask):
    return f"{os.getpid()} {ask(1, 2).decode()} {os.environ.get('OPENAI_API_KEY')}".encode()


def segfault(ask, **_):
    ask(3, 9)
    os.kill(os.getpid(), signal.SIGSEGV)


def bug(ask, **_):
    raise KeyError("/Font")


def hang(ask, **_):
    ask(os.getpid(), 0)
    time.sleep(60)


def crawl(ask, **_):
    for page in range(6000):
        ask(page, 6000)
        time.sleep(0.01)


def swell(ask, **_):
    held = b"x" * 300 * 2**20
    time.sleep(60)
    return held


def burst(ask, **_):
    return b"x" * 2**50
