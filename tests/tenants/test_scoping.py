import pytest
from django.apps import apps
from django_scopes import ScopeError

from core.errors import Refused
from tenants import audit
from tenants.models import AuditEvent, Namespace, Owned
from tenants.scoping import across_namespaces, within
from tenants.secrets import seal, unseal


def test_every_table_that_points_at_a_namespace_is_scoped(db):
    owned = [m for m in apps.get_models() if any(field.related_model is Namespace for field in m._meta.fields)]
    assert len(owned) > 5
    for model in owned:
        assert issubclass(model, Owned), model
        with pytest.raises(ScopeError):
            list(model.objects.all())


def test_a_namespace_sees_only_its_own_rows(namespace, outsider):
    audit.record(namespace=namespace, actor="a", action="locked", summary="ours")
    with within(outsider):
        audit.record(namespace=outsider, actor="b", action="locked", summary="theirs")
    assert [event.summary for event in AuditEvent.objects.all()] == ["ours"]


def test_one_query_leaves_nothing_in_the_next(namespace, outsider):
    def summaries():
        return [event.summary for event in AuditEvent.objects.all()]

    audit.record(namespace=namespace, actor="a", action="locked", summary="ours")
    AuditEvent.objects.all().query.set_empty()
    assert summaries() == ["ours"]
    with within(outsider):
        assert summaries() == []
        with across_namespaces():
            assert summaries() == ["ours"]


@pytest.mark.parametrize("write", [lambda row: row.save(), lambda row: AuditEvent.objects.bulk_create([row])])
def test_writing_needs_the_rows_own_namespace_in_scope(outsider, write):
    with pytest.raises(ScopeError):
        write(AuditEvent(namespace=outsider))
    with within(Namespace.objects.create(slug="other")), pytest.raises(ScopeError):
        write(AuditEvent(namespace=outsider))


def test_no_namespace_is_not_every_namespace():
    with pytest.raises(ScopeError):
        within(None)


def test_an_unknown_namespace_is_refused_with_the_known_ones(namespace):
    with pytest.raises(Refused, match="known: acme"):
        Namespace.named("acne")


def test_a_secret_opens_with_an_older_key_but_not_a_wrong_one(settings):
    sealed = seal({"Authorization": "Bearer hunter2"})
    assert "hunter2" not in sealed
    other = "A" * 43 + "="
    settings.PLANARA_ENCRYPTION_KEYS = [other, *settings.PLANARA_ENCRYPTION_KEYS]
    assert unseal(sealed) == {"Authorization": "Bearer hunter2"}
    settings.PLANARA_ENCRYPTION_KEYS = [other]
    with pytest.raises(Refused, match="enter the secret again"):
        unseal(sealed)
