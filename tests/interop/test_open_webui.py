"""The `open-webui` preset, against a real Open WebUI whose model has knowledge attached."""

import re
import secrets
import subprocess
import sys
from importlib.metadata import distributions

import httpx2
import pytest
import yaml

from tests.interop.services import ENVIRONMENTS, ContextReader, free_port, nightly, planara, regressions, running
from tests.support.loopback import Loopback

VERSION = "0.12.4"
# These run models inside Open WebUI, and bring PyTorch with its GPU libraries. Our model server takes their place.
LEFT_OUT = {
    "accelerate",
    "faster-whisper",
    "opencv-python-headless",
    "rapidocr",
    "sentence-transformers",
    "transformers",
}

MANUALS = {
    "cooling.md": "Remove 3 bolts to lift the thermostat cover.\n\nReplace the impeller every 300 hours.",
    "oil.md": "Tighten the drain plug to 27 Nm.\n\nThe engine holds 3.2 L of oil.",
}
BOLTS = "How many bolts hold the thermostat cover?"
QUERIES = [
    {"query": BOLTS, "expected_facts": ["3 bolts"], "expected_sources": ["cooling.md"]},
    {"query": "When do I replace the impeller?", "expected_facts": ["300 hours"], "expected_sources": ["cooling.md"]},
    {"query": "How tight is the drain plug?", "expected_facts": ["27 Nm"], "expected_sources": ["oil.md"]},
]


def installed():
    """The path of the `open-webui` command, installed first if need be."""
    venv = ENVIRONMENTS / f"open-webui-{VERSION}"
    if not (venv / "installed").exists():
        pip = [venv / "bin" / "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([*pip, "--no-deps", f"open-webui=={VERSION}"], check=True)
        [package] = distributions(name="open-webui", path=list(map(str, venv.glob("lib/*/site-packages"))))
        needed = [line for line in package.requires if re.match(r"[\w.-]+", line)[0] not in LEFT_OUT]
        subprocess.run([*pip, "--no-warn-conflicts", *(line for line in needed if "extra ==" not in line)], check=True)
        (venv / "installed").touch()
    return venv / "bin" / "open-webui"


class OpenWebUI:
    """Sets the service up through its own API, as its admin would."""

    def __init__(self, client, model):
        self.client, self.model = client, model
        admin = {"name": "Admin", "email": "admin@example.com", "password": secrets.token_hex()}
        client.headers["Authorization"] = f"Bearer {self.post('auths/signup', json=admin)['token']}"
        self.key = self.post("auths/api_key")["api_key"]
        self.collection = self.post("knowledge/create", json={"name": "Manuals", "description": ""})["id"]
        self.files = {name: self._upload(name, text) for name, text in MANUALS.items()}
        meta = {"knowledge": [{"id": self.collection, "name": "Manuals", "type": "collection"}]}
        assistant = {"id": "manuals", "name": "Manuals", "base_model_id": "reader", "meta": meta, "params": {}}
        self.post("models/create", json=assistant)
        client.get("/api/models").raise_for_status()

    def post(self, path, **options):
        response = self.client.post(f"/api/v1/{path}", **options)
        assert response.is_success, response.text
        return response.json()

    def _upload(self, name, text):
        file_id = self.post("files/?process_in_background=false", files={"file": (name, text, "text/plain")})["id"]
        self.post(f"knowledge/{self.collection}/file/add", json={"file_id": file_id})
        return file_id

    def rewrite(self, name, text):
        self.post(f"files/{self.files[name]}/data/content/update", json={"content": text})

    def connect(self, slug, folder, **body):
        headers = {"Authorization": f"Bearer {self.key}"}
        target = {"preset": "open-webui", "url": str(self.client.base_url), "headers": headers, "body": body}
        (folder / "golden.yaml").write_text(yaml.safe_dump(QUERIES))
        namespace = {"slug": slug, "queries": "golden.yaml", "target": target}
        (folder / "planara.yaml").write_text(yaml.safe_dump({"namespaces": [namespace]}))
        planara("configure", folder / "planara.yaml")


@pytest.fixture(scope="module")
def webui(tmp_path_factory):
    folder, port, model = tmp_path_factory.mktemp("open-webui"), free_port(), ContextReader()
    base = f"http://127.0.0.1:{port}"
    command = [installed(), "serve", "--host", "127.0.0.1", "--port", str(port)]
    with Loopback() as loopback, httpx2.Client(base_url=base, timeout=120, trust_env=False) as client:
        model_url = f"{loopback.serve(model.handle)}/v1"
        env = {
            "DATA_DIR": str(folder),
            "CORS_ALLOW_ORIGIN": base,
            "ENABLE_API_KEYS": "true",
            "OFFLINE_MODE": "true",
            "ENABLE_VERSION_UPDATE_CHECK": "false",
            "ENABLE_OTEL": "false",
            "ENABLE_OLLAMA_API": "false",
            "OPENAI_API_BASE_URLS": model_url,
            "RAG_OPENAI_API_BASE_URL": model_url,
            "RAG_EMBEDDING_ENGINE": "openai",
            # Our model can't write search queries, so the question itself is searched for.
            "ENABLE_RETRIEVAL_QUERY_GENERATION": "false",
        }
        with running(command, folder=folder, env=env, ready_url=f"{base}/health"):
            yield OpenWebUI(client, model)


def ask(slug, exits=0):
    return planara("test_target", "--namespace", slug, "--query", BOLTS, exits=exits).partition("What was read")[2]


def test_lock_break_catch_and_repair(webui, tmp_path):
    webui.connect("webui", tmp_path, model="manuals")
    locked = nightly("webui", "--lock-baseline")
    assert [result["outcome"] for result in locked.values()] == ["passed"] * 3

    webui.rewrite("oil.md", MANUALS["oil.md"].replace("27 Nm", "27 newton metres"))
    webui.rewrite("cooling.md", MANUALS["cooling.md"].replace("3 bolts", "4 bolts"))
    assert regressions(nightly("webui", exits=3)) == {BOLTS}

    webui.rewrite("cooling.md", MANUALS["cooling.md"])
    assert regressions(nightly("webui")) == set()


def test_without_the_presets_parameter_attached_knowledge_is_not_searched(webui, tmp_path):
    webui.connect("native", tmp_path, model="manuals", params=None)
    assert "I was given no manual" in ask("native")


def test_a_collection_in_the_request_is_searched_and_a_whole_reply_is_read(webui, tmp_path):
    files = [{"type": "collection", "id": webui.collection}]
    webui.connect("collection", tmp_path, model="reader", files=files, stream=False)
    assert "Remove 3 bolts" in (read := ask("collection")) and "cooling.md" in read


def test_an_answer_that_was_cut_off_is_an_error(webui, tmp_path, monkeypatch):
    webui.connect("cut", tmp_path, model="manuals")
    monkeypatch.setattr(webui.model, "finish_reason", "length")
    assert "token limit" in ask("cut", exits=4)
