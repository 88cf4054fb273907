import pytest
from django_scopes import ScopeError

from core.database import among, as_array
from evals.models import Target
from tenants.compiled import Compiled
from tenants.scoping import across_namespaces, within


@pytest.fixture
def targets_named():
    @Compiled
    def targets_named(name):
        return Target.objects.filter(name=name).values_list("config", "namespace__slug")

    return targets_named


def add(namespace, name, **config):
    with within(namespace):
        return Target.objects.create(namespace=namespace, name=name, config=config, secrets="")


def test_it_gives_the_rows_of_the_namespace_in_scope_at_each_call(namespace, outsider, targets_named):
    add(namespace, "default", url="ours")
    add(outsider, "default", url="theirs")

    assert targets_named("default") == [({"url": "ours"}, "acme")]
    with within(outsider):
        [row] = targets_named("default")
    assert (row.config, row.namespace__slug) == ({"url": "theirs"}, "rival")


def test_it_needs_a_namespace_in_scope(outsider, targets_named):
    add(outsider, "default")
    with pytest.raises(ScopeError):
        targets_named("default")
    with across_namespaces(), pytest.raises(ScopeError):
        targets_named("default")


def test_one_that_is_first_called_across_namespaces_is_scoped_all_the_same(namespace, outsider, targets_named):
    add(outsider, "default")
    with across_namespaces():
        assert targets_named("default") == []


def test_an_argument_stays_text(namespace, targets_named):
    add(namespace, "default")
    assert targets_named("x' OR '%s' = '%s") == []


def test_another_namespaces_keys_find_nothing(namespace, outsider):
    @Compiled
    def names(ids):
        return Target.objects.filter(among("pk", ids)).values_list("name")

    keys = [add(namespace, "ours").pk, add(outsider, "theirs").pk]
    assert names(as_array(keys)) == [("ours",)]
    assert names(as_array([])) == []
