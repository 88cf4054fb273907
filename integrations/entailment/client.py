"""Asks the entailment model: fetches its files on first use, and starts its process when none is running."""

import hashlib
import json
import os
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from filelock import FileLock

from core.text import one_line
from facts.entailment import Entailment, NoModel
from integrations.entailment import server

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
# Raise this whenever the network's scores may change. It is in the keys of stored scores and in the socket's name.
VERSION = 1
TIMEOUT_S = 300
# After a failure to load, a whole run's answers get the same message at once.
RETRY_AFTER_S = 60

_starting = threading.Lock()
_failures: dict[Path, tuple[float, str]] = {}


def model_name() -> str:
    return settings.PLANARA_ENTAILMENT_MODEL or DEFAULT_MODEL


def entail(premise: str, hypothesis: str) -> Entailment:
    """Raises `NoModel`."""
    try:
        address = _address()
        with suppress(OSError):
            return _ask(address, premise, hypothesis)
        _start(address)
        return _ask(address, premise, hypothesis)
    except OSError as error:
        raise NoModel(f"The entailment model's process failed ({error}). It needs about 600 MB of memory.") from error


def _ask(address: Path, premise: str, hypothesis: str) -> Entailment:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(address))
        connection.sendall(json.dumps([premise, hypothesis]).encode() + b"\n")
        if not (reply := connection.makefile("rb").read()):
            raise ConnectionError("it ended with no answer")
    return Entailment(*json.loads(reply))


def _address() -> Path:
    # A socket's path is limited to about 100 bytes. TMPDIR is not used, since cron and a shell may set it differently.
    folder = Path(f"/tmp/planara-eval-{os.geteuid()}-entailment")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != os.geteuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise NoModel(f"The entailment model needs {folder} to be this user's private folder. Remove it.")
    return folder / hashlib.sha256(f"{settings.PLANARA_MODEL_CACHE} {model_name()} {VERSION}".encode()).hexdigest()[:16]


def _start(address: Path) -> None:
    with _starting, FileLock(address.with_suffix(".lock")):
        if _is_running(address):
            return
        failed_at, why = _failures.get(address, (0.0, ""))
        if why and time.monotonic() - failed_at < RETRY_AFTER_S:
            raise NoModel(why)
        try:
            _launch(_files(), address)
        except NoModel as error:
            _failures[address] = time.monotonic(), str(error)
            raise


def _launch(folder: Path, address: Path) -> None:
    command = [sys.executable, "-m", server.__name__, str(folder), str(address)]
    # While the model loads, numpy's other threads would spin between its many small products, and double the cost.
    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    started = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if not _is_running(address):
        why = one_line(started.stderr, 300) or "its process was killed, perhaps for lack of memory"
        is_ours = folder.parent == settings.PLANARA_MODEL_CACHE
        raise NoModel(
            f"The entailment model in {folder} could not be loaded: {why}. "
            f"{'Delete that folder to download it again, or' if is_ours else 'Please'} "
            f"set PLANARA_ENTAILMENT_MODEL to a folder that holds {', '.join(FILES)}."
        )


def _is_running(address: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(str(address)) == 0


def _files() -> Path:
    name = model_name()
    if (given := Path(name).expanduser()).is_absolute() or given.is_dir():
        return given.resolve()
    folder = settings.PLANARA_MODEL_CACHE / name.replace("/", "--")
    if all((folder / file).exists() for file in FILES):
        return folder
    from huggingface_hub import hf_hub_download

    print(f"Downloading the entailment model {name} into {folder} (once)...", file=sys.stderr)
    try:
        for file in FILES:
            hf_hub_download(name, file, local_dir=folder)
    except Exception as error:  # The hub and its HTTP client each raise their own.
        raise NoModel(
            f"The entailment model {name} could not be downloaded from Hugging Face into {folder}. Check the "
            "connection and that folder's permissions, or copy the model from another machine and set "
            "PLANARA_ENTAILMENT_MODEL to its folder."
        ) from error
    return folder
