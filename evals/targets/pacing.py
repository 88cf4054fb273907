"""Holds back every question to a target that has a request rate, or has asked us to slow down."""

import asyncio
import time

LONGEST_WAIT_S = 60
# Refusals in a row that a question may get though it went first. With no Retry-After, their waits outlast a minute.
PATIENCE = 6
FIRST_WAIT_S = 1.0
_HEAD_START_S = 0.005


class Pace:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._resume_at = 0.0
        # The refused asks, oldest first, each with its count of refusals. The oldest goes first, so none starves.
        self._refused: dict[object, int] = {}
        self._open = 0
        self._given_up = False

    @property
    def paused(self) -> bool:
        return self._resume_at > time.monotonic()

    async def wait(self, ask: object) -> None:
        while (left := self._resume_at - time.monotonic()) > 0:
            place = list(self._refused).index(ask) if ask in self._refused else len(self._refused)
            await asyncio.sleep(left + min(place, 20) * _HEAD_START_S)

    def opening(self, ask: object) -> bool:
        """Whether this request has the target to itself, so that a refusal can't be blamed on our other ones."""
        self._open += 1
        self._resume_at = time.monotonic() + self._interval_s
        return self._open == 1 and next(iter(self._refused), None) is ask

    def closed(self) -> None:
        self._open -= 1

    def pause(self, ask: object, *, seconds: float | None, went_first: bool, patience: int) -> bool:
        """Take note of a refusal. False means that waiting longer for this ask is of no use."""
        refusals = self._refused[ask] = self._refused.get(ask, 0) + went_first
        self._given_up = self._given_up or refusals >= patience
        if not self._given_up:
            self._resume_at = max(self._resume_at, time.monotonic() + (seconds or FIRST_WAIT_S * 2**refusals))
        return not self._given_up

    def accepted(self) -> None:
        self._given_up = False

    def leave(self, ask: object) -> None:
        self._refused.pop(ask, None)
