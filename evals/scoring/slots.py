"""When a nightly run is due: once on each local date, whatever the clocks do."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Slots:
    time: time
    zone: ZoneInfo

    def on(self, day: date) -> datetime:
        """A time that the clocks skip comes as much later; of one that they repeat, the first counts."""
        return datetime.combine(day, self.time, self.zone).astimezone(UTC)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def latest(self, moment: datetime) -> date:
        """The last date whose slot has come."""
        day = self.day_of(moment)
        while self.on(day) > moment:
            day -= DAY
        return day
