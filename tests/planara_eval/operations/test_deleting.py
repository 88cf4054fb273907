from django.apps import apps
from django.db import connection

from tenants.models import Namespace, Owned
from tenants.scoping import across_namespaces
from tests.support.assistant import command
from tests.support.samples import populate


def counts(namespace_id):
    with across_namespaces():
        owned = [model for model in apps.get_models() if issubclass(model, Owned) and not model._meta.proxy]
        return {model: model.objects.filter(namespace=namespace_id).count() for model in owned}


def test_deleting_a_namespace_takes_all_of_its_data_and_none_of_anothers(namespace, outsider, settings, tmp_path):
    settings.PLANARA_TUNING_DIR = str(tmp_path)
    populate(namespace, "ours")
    populate(outsider, "theirs")
    (tmp_path / "backups").mkdir(exist_ok=True)
    for name in ("acme.yaml", "backups/acme.1.yaml", "acme-2.yaml"):
        (tmp_path / name).touch()
    ours, theirs = counts(namespace.pk), counts(outsider.pk)

    assert command("delete_namespace", "--namespace", "acme", "--confirm", "rival").code == 1
    assert counts(namespace.pk) == ours

    ran = command("delete_namespace", "--namespace", "acme", "--confirm", "acme")
    connection.check_constraints()
    assert ran.out == f"Deleted acme and its {sum(ours.values())} rows.\n"
    assert (set(counts(namespace.pk).values()), counts(outsider.pk)) == ({0}, theirs)
    assert list(Namespace.objects.all()) == [outsider]
    assert [path.name for path in tmp_path.rglob("acme*")] == ["acme-2.yaml"]
