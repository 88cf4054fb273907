"""A channel with a delivery that failed, and a schedule with one night."""

from datetime import date, timedelta

from evals.models import Alert, Night, Run
from evals.schedules import ScheduleSettings, save_schedule
from integrations.channels.base import Event
from integrations.channels.deliveries import publish
from integrations.channels.store import ChannelSettings, save_channel
from integrations.models import Channel, Delivery
from tests.support.loopback import DEAF_URL


def populate(namespace, mark):
    settings = ChannelSettings(kind="webhook", name=mark[:100], url=f"{DEAF_URL}/hook")
    channel = save_channel(channel=Channel(namespace=namespace), settings=settings, actor=mark)
    subject = f"alert:{Alert.objects.latest('pk').pk}"
    publish(namespace=namespace, event=Event(name="sample", subject=subject, severity="critical", title=mark))
    Delivery.objects.filter(channel=channel).update(state=Delivery.State.FAILED, attempts=1, error=mark)
    save_schedule(namespace=namespace, settings=ScheduleSettings(heartbeat_url=f"{DEAF_URL}/ping"), actor=mark)
    day = date(2026, 1, 1) + timedelta(days=Night.objects.count())
    Night.objects.create(namespace=namespace, date=day, run=Run.latest(), state=Night.State.FAILED, error=mark)
