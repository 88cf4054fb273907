"""Django's `createsuperuser`, with a record in the audit trail."""

from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User
from django.db.models.signals import post_save

from tenants import accounts, groups
from tenants.commands import BaseCommand


class Command(BaseCommand, createsuperuser.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        accounts.require_passwords()

        # Django's command doesn't return the account, and others may be created while it prompts.
        def record(instance: User, **kwargs: Any) -> None:
            accounts.note_new_user(user=instance, actor=self.actor)
            groups.note_superuser(user=instance, actor=self.actor)

        post_save.connect(record, sender=User)
        try:
            createsuperuser.Command.handle(self, *args, **options)
        finally:
            post_save.disconnect(record, sender=User)
