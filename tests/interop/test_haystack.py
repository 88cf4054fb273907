"""The example assistant, started as the tutorial starts it."""

import shutil
from pathlib import Path

import httpx2
import pytest
import yaml

from tests.interop.services import ENVIRONMENTS, ContextReader, free_port, nightly, planara, regressions, running

EXAMPLE = Path(__file__).parents[2] / "examples" / "haystack"
MOSI = "Which pin should be connected to MOSI?"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy = tmp_path_factory.mktemp("haystack")
    shutil.copytree(EXAMPLE, copy, ignore=lambda at, _: [".venv", "manual"] * (Path(at) == EXAMPLE), dirs_exist_ok=True)
    return copy


@pytest.fixture(scope="module")
def url(folder):
    port = free_port()
    base = f"http://127.0.0.1:{port}"
    edit(folder / "planara.yaml", "http://127.0.0.1:1416", base)
    env = {"PORT": str(port), "VENV": str(ENVIRONMENTS / "haystack")}
    with running(["./serve.sh"], folder=folder, env=env, ready_url=f"{base}/status/manual"):
        planara("configure", folder / "planara.yaml")
        yield f"{base}/manual/run"


@pytest.fixture
def change_settings(folder):
    path = folder / "settings.yaml"
    before = path.read_text()
    yield lambda **changes: path.write_text(yaml.safe_dump(yaml.safe_load(before) | changes))
    path.write_text(before)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_lock_break_catch_and_repair(folder, url):
    locked = nightly("adapters", "--lock-baseline")
    assert {result["outcome"] for result in locked.values()} == {"passed"}

    edit(folder / "manual" / "index.md", "clock up to 6 MHz", "clock up to 6 megahertz")
    edit(folder / "manual" / "spi.md", "AD1 should be connected to MOSI", "AD5 should be connected to MOSI")
    assert regressions(nightly("adapters", exits=3)) == {MOSI}

    edit(folder / "manual" / "spi.md", "AD5 should be connected to MOSI", "AD1 should be connected to MOSI")
    assert regressions(nightly("adapters")) == set()


def test_a_follow_up_is_answered_from_as_many_sections_as_the_request_or_the_settings_say(url, change_settings):
    history = [{"role": "user", "content": MOSI}, {"role": "assistant", "content": "AD1"}]
    result = httpx2.post(url, json={"question": "And MISO?", "history": history, "top_k": 5}).json()["result"]
    assert (result["data"], len(result["documents"])) == ("AD2 should be connected to MISO", 5)
    change_settings(top_k=1)
    [source] = httpx2.post(url, json={"question": MOSI}).json()["result"]["documents"]
    assert source["file_path"] == "spi.md" and "AD1 should be connected to MOSI" in source["content"]


def test_a_chat_model_gets_the_sections_the_history_and_the_note(url, change_settings, serve):
    model = ContextReader()
    change_settings(model="reader", base_url=f"{serve(model.handle)}/v1", generation={"max_tokens": 50})
    history = [{"role": "user", "content": "About {{ SPI }}"}, {"role": "assistant", "content": "Go on."}]
    body = {"question": MOSI, "history": history, "prompt_note": "Name the pin."}
    result = httpx2.post(url, json=body, timeout=60).json()["result"]
    assert result["data"] == "AD1 should be connected to MOSI"
    assert (result["meta"]["model"], result["meta"]["usage"]["total_tokens"]) == ("reader", 100)
    [sent] = model.requests
    assert "Name the pin." in sent["messages"][0]["content"] and sent["messages"][1:3] == history
    assert sent["max_tokens"] == 50

    model.finish_reason = "length"
    assert "token limit" in planara("test_target", "--namespace", "adapters", "--query", MOSI, exits=4)
