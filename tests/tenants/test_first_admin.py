from datetime import timedelta

from django.contrib.auth.models import User
from django.test import Client

from tenants import accounts
from tests.support.people import account


def test_the_link_creates_one_superuser_and_logs_them_in(client, db):
    link = accounts.first_admin_link()
    assert b"Create the first admin" in client.get(link).content
    assert b"Create the first namespace" in client.post(link, account("ada"), follow=True).content
    assert Client().post(link, account("eve")).status_code == 404
    assert list(User.objects.values_list("username", "is_superuser")) == [("ada", True)]
    assert accounts.first_admin_link() is None


def test_nobody_is_created_by_a_wrong_or_old_link_or_with_a_weak_password(client, db, monkeypatch):
    link = accounts.first_admin_link()
    assert client.post("/admin/setup/", account("eve")).status_code == 404
    assert client.post(link[:-3], account("eve")).status_code == 404
    assert b"too common" in client.post(link, account("ada", "password")).content
    monkeypatch.setattr(accounts, "FIRST_ADMIN_LINK_LIFETIME", timedelta(seconds=-1))
    assert b"over a day old" in client.post(link, account("ada")).content
    assert not User.objects.exists()
