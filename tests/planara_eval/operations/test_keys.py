import pytest

from evals.targets.store import save_target
from planara_eval import key_file
from planara_eval.operations.keys import count_unreadable
from tests.support.assistant import command
from tests.support.samples import populate


@pytest.fixture
def old_keys(settings, tmp_path):
    settings.PLANARA_HOME = tmp_path
    settings.PLANARA_ENCRYPTION_KEYS = key_file.stored_keys(tmp_path).encryption_keys
    return settings.PLANARA_ENCRYPTION_KEYS


def test_after_a_rotation_only_the_new_key_opens_any_secret(old_keys, namespace, settings, tmp_path):
    populate(namespace, "mark")
    save_target(namespace=namespace, settings={"url": "https://a.example", "headers": {"X-Key": "hush"}}, actor="ann")
    ran = command("rotate_keys", "--drop-old")
    [new] = settings.PLANARA_ENCRYPTION_KEYS = key_file.stored_keys(tmp_path).encryption_keys
    assert (count_unreadable(), new in ran.out + ran.err) == (0, False)
    settings.PLANARA_ENCRYPTION_KEYS = old_keys
    assert count_unreadable() == int(ran.out.split()[1]) >= 3


def test_old_keys_are_kept_unless_dropped_and_whenever_a_secret_cannot_be_opened(old_keys, rig, settings, tmp_path):
    rig.set_target(headers={"X-Key": "hush"})
    command("rotate_keys")
    assert key_file.stored_keys(tmp_path).encryption_keys[1:] == old_keys
    key_file.replace_keys(tmp_path, key_file.Keys("secret", old_keys))
    assert command("rotate_keys", "--drop-old").code == 1
    assert key_file.stored_keys(tmp_path).encryption_keys[1:] == old_keys


def test_keys_from_the_environment_are_used_as_given(old_keys, rig, settings, monkeypatch, tmp_path):
    keys = settings.PLANARA_ENCRYPTION_KEYS = [key_file.new_encryption_key(), *old_keys]
    monkeypatch.setenv("PLANARA_ENCRYPTION_KEYS", ",".join(keys))
    assert command("rotate_keys").code == 0
    settings.PLANARA_ENCRYPTION_KEYS = keys[:1]
    assert (count_unreadable(), key_file.stored_keys(tmp_path).encryption_keys) == (0, old_keys)
