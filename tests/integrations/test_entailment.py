"""The real model, in its own process."""

import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from facts.entailment import NoModel
from integrations.entailment import client

PAIR = ("The pump must be primed before it is started.", "Prime the pump first.")


def server_process():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(client._address()))
        return psutil.Process(struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])


def test_it_tells_entailment_from_contradiction_and_from_neither():
    assert client.entail(*PAIR).entailed > 0.9
    assert client.entail(PAIR[0], "The pump needs no priming.").contradicted > 0.9
    assert max(client.entail(PAIR[0], "The pump was made in Denmark.")) < 0.2


def test_a_text_past_its_length_is_cut_and_not_refused():
    assert sum(client.entail("pump " * 5000, PAIR[1])) <= 1.001


@pytest.mark.skipif(not hasattr(socket, "SO_PEERCRED"), reason="needs Linux")
def test_a_folder_is_served_by_one_process_which_is_started_again_after_its_death(settings, tmp_path):
    expected = client.entail(*PAIR)
    for name in client.FILES:
        (tmp_path / name).symlink_to(client._files() / name)
    settings.PLANARA_ENTAILMENT_MODEL = str(tmp_path)
    for _ in range(2):
        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(lambda _: client.entail(*PAIR), range(4))) == {expected}
        serving = [one for one in psutil.process_iter(["cmdline"]) if str(tmp_path) in (one.info["cmdline"] or ())]
        assert serving == [server_process()]
        assert serving[0].pid != os.getpid()
        serving[0].kill()


@pytest.mark.parametrize("config", [None, "{}", "not JSON"])
def test_a_folder_with_no_model_says_what_to_do(settings, tmp_path, config):
    if config:
        Path(tmp_path, "config.json").write_text(config)
    settings.PLANARA_ENTAILMENT_MODEL = str(tmp_path)
    with pytest.raises(NoModel, match=r"could not be loaded: .+ set PLANARA_ENTAILMENT_MODEL"):
        client.entail(*PAIR)


def test_a_failed_download_says_what_to_do_and_is_not_tried_for_each_answer(settings, tmp_path, serve, monkeypatch):
    from aiohttp import web
    from huggingface_hub import constants

    asked = []

    async def hub(request):
        asked.append(request.path)
        return web.Response(status=403)

    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", serve(hub) + "/{repo_id}/resolve/{revision}/{filename}"
    )
    settings.PLANARA_MODEL_CACHE = tmp_path
    for _ in range(3):
        with pytest.raises(NoModel, match=r"could not be downloaded .+ copy the model from another machine"):
            client.entail(*PAIR)
        assert len(asked) == 1
