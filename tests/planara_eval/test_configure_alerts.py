import pytest

from evals.models import Schedule
from integrations.channels.store import transport_of
from integrations.models import Channel
from tests.support.assistant import command
from tests.support.receiver import SECRET


@pytest.fixture
def configure(rig, tmp_path):
    def apply(line):
        (tmp_path / "planara.yaml").write_text(f"namespaces:\n  - slug: acme\n    {line}\n")
        return command("configure", tmp_path / "planara.yaml")

    return apply


def test_the_file_keeps_its_own_channels_and_leaves_the_admins(configure, namespace, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    receiver.channel(namespace, name="by hand")
    hook = '{kind: webhook, url: "https://hooks.example/evals", secret: "${HOOK_SECRET}"}'
    assert "Channels: webhook, webhook 2." in configure(f"channels: [{hook}, {hook}]").out
    first = Channel.objects.get(name="webhook")
    assert transport_of(first).secret == SECRET
    assert "Deleted the channel webhook 2" in configure(f"channels: [{hook}]").out
    configure("name: Acme")
    assert [(one.name, one == first) for one in Channel.objects.all()] == [("by hand", False), ("webhook", True)]


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ('schedule: {time: "03:30", zone: europe/berlin}', "Every night at 03:30 Europe/Berlin"),
        ("schedule: {time: 02:30}", "Every night at 02:30 UTC"),
        ("schedule: 3:30 pm", "Every night at 15:30 UTC"),
        ("schedule: false", "No nightly run"),
    ],
)
def test_a_schedule_as_people_write_it(configure, line, stored):
    assert stored in configure(line).out and str(Schedule.objects.get()) == stored


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("schedule: {time: 22:30}", "in quotes"),
        ("schedule: {zone: Mars}", "Mars is not a time zone"),
        ('schedule: {time: "25:00"}', "time: must be a time of day"),
        ("channels: [{kind: teams}]", "channels[0]: There is no kind of channel 'teams'"),
        ("channels: [{kind: slack, url: s3cret}]", "channels[0]: url: must be a whole address"),
        ("channels: [{kind: pagerduty, routing_key: s3cret, severity: info}]", "one of critical, warning"),
        ("channels: [{kind: posthog, api_key: '${NOT_SET}'}]", "NOT_SET is empty or not set"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(configure, line, words):
    ran = configure(line)
    assert ran.code == 1 and words in ran.err and "s3cret" not in ran.err
    assert not Channel.objects.exists() and not Schedule.objects.exists()


def test_the_file_cannot_take_over_a_channel_made_in_the_admin(configure, namespace, receiver):
    receiver.channel(namespace, name="webhook")
    assert "already a channel named webhook" in configure('channels: [{kind: webhook, url: "https://h.example"}]').err
    assert not Channel.objects.get().from_file
