from importlib import import_module
from types import SimpleNamespace

from django.apps import apps
from django.db import connection

from evals.models import Result, Run, Target
from evals.targets.store import resolve_target
from tenants import audit
from tenants.models import AuditEvent

URL = "https://assistant.example/hooks/hush/ask"
ERROR = "assistant.example answered HTTP 307. It points to https://assistant.example/hush/. Redirects aren't followed."


def test_a_path_that_was_stored_in_clear_is_encrypted_and_its_copies_are_masked(rig):
    rig.add("q")
    rig.run()
    in_clear = Target.objects.get().config | {"url": URL}
    Target.objects.update(config=in_clear, secrets="")
    Run.objects.update(target={name: value for name, value in in_clear.items() if name not in ("prices", "overrides")})
    Result.objects.update(error=ERROR, log=[{"reply": {"error": ERROR}}])
    audit.record(namespace=rig.namespace, actor="ada", action="target_saved", summary=f"Added the target a: {URL}")

    import_module("evals.migrations.0007_secret_addresses").hide(apps, SimpleNamespace(connection=connection))

    assert (resolve_target().config.url, resolve_target().snapshot) == (URL, Run.objects.get().target)
    assert Result.objects.get().first.error == ERROR.replace("/hush/", "")
    assert "hush" not in repr([list(model.objects.values()) for model in (Target, Run, Result, AuditEvent)])
