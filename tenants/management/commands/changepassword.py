"""Django's `changepassword`, with all that follows a new password in the admin."""

import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from tenants import accounts
from tenants.commands import BaseCommand


class Command(BaseCommand, changepassword.Command):
    def handle(self, *args: Any, **options: Any) -> str:
        accounts.require_passwords()
        said = changepassword.Command.handle(self, *args, **options)
        user = User.objects.get(username=options["username"] or getpass.getuser())
        accounts.after_new_password(user=user, actor=self.actor)
        return str(said)
