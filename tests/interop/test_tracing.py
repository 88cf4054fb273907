"""Real instrumentation packages and the standard exporter, given an address and a key."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from sampling.models import Turn
from tenants.roles import Scope
from tests.interop.services import ENVIRONMENTS, ContextReader, free_port, running
from tests.interop.test_haystack import EXAMPLE, MOSI
from tests.interop.traced_clients import HISTORY, PASSAGE
from tests.sampling.traffic.test_traces import ROOT, body
from tests.support.api import new_key
from tests.support.processes import MANAGE, on_test_database, wait_until

CLIENTS = Path(__file__).with_name("traced_clients.py")

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def exporting(namespace, live_server):
    key = new_key(namespace, Scope.TRAFFIC)
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": live_server.url,
        "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{key}",
    }


@pytest.fixture(scope="module")
def python():
    folder, wanted = ENVIRONMENTS / "traced-clients", CLIENTS.with_suffix(".txt")
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", "--no-compile", "-r", wanted], check=True)
        shutil.copy(wanted, installed)
    return folder / "bin" / "python"


def test_the_example_assistant_sends_its_turns(exporting, tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, ignore=shutil.ignore_patterns(".venv"), dirs_exist_ok=True)
    base = f"http://127.0.0.1:{(port := free_port())}"
    env = exporting | {"PORT": str(port), "VENV": str(ENVIRONMENTS / "haystack")}
    with running(["./serve.sh"], folder=tmp_path, env=env, ready_url=f"{base}/status/manual"):
        history = [{"role": "user", "content": MOSI}, {"role": "assistant", "content": "AD1"}]
        result = httpx2.post(f"{base}/manual/run", json={"question": "And MISO?", "history": history}).json()["result"]
        turn = wait_until(Turn.objects.exclude(sources=[]).first)
    assert (turn.query, turn.answer, Turn.objects.count()) == ("And MISO?", result["data"], 1)
    found = [(document["file_path"], document["content"].strip()) for document in result["documents"]]
    assert [(source["title"], source["text"]) for source in turn.sources] == found


@pytest.mark.parametrize(
    ("library", "instrumentor", "history", "passages"),
    [
        ("openai", "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor", HISTORY, []),
        # It sends each passage's id and score, but not its text.
        ("langchain", "opentelemetry.instrumentation.genai.langchain:LangChainInstrumentor", HISTORY, []),
        ("openai", "openinference.instrumentation.openai:OpenAIInstrumentor", HISTORY, []),
        ("langchain", "openinference.instrumentation.langchain:LangChainInstrumentor", HISTORY, [PASSAGE]),
        ("llama_index", "openinference.instrumentation.llama_index:LlamaIndexInstrumentor", [], [PASSAGE]),
    ],
)
def test_a_client_sends_its_turn(exporting, python, serve, library, instrumentor, history, passages):
    env = exporting | {
        "OPENAI_BASE_URL": f"{serve(ContextReader().handle)}/v1",
        "OPENAI_API_KEY": "none",
        # OpenTelemetry's own instrumentation sends no text unless it is told to.
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "span_only",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
    }
    subprocess.run([python, "-I", CLIENTS, library, instrumentor], env=os.environ | env, check=True)
    turn = Turn.objects.get()
    assert (turn.query, turn.answer) == ("How tight is the drain plug? I'm on [phone]", PASSAGE)
    assert (turn.history, [source["text"] for source in turn.sources]) == (history, passages)


def test_the_real_server_takes_a_body_in_chunks_as_the_javascript_exporter_sends_it(namespace, tmp_path):
    base = f"http://127.0.0.1:{(port := free_port())}"
    headers = {"Authorization": f"Bearer {new_key(namespace)}", "Content-Type": "application/json"}
    command = [sys.executable, MANAGE, "serve", "--port", str(port)]
    with running(command, folder=tmp_path, env=on_test_database(), ready_url=f"{base}/healthz"):
        data = gzip.compress(body([ROOT]))
        chunks = iter([data[:20], data[20:]])
        reply = httpx2.post(f"{base}/v1/traces", content=chunks, headers=headers | {"Content-Encoding": "gzip"})
    assert (reply.status_code, reply.request.headers["Transfer-Encoding"]) == (200, "chunked")
    assert Turn.objects.get().answer == "27 Nm"
