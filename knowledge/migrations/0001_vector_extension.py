"""Creates pgvector's extension, or says who has to."""

from typing import Any

from django.core.management.base import CommandError
from django.db import DatabaseError, migrations


def create_extension(apps: Any, editor: Any) -> None:
    try:
        editor.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except DatabaseError as error:
        raise CommandError(
            f"The database lacks pgvector, and it could not be added: {str(error).splitlines()[0]}. Install pgvector "
            "on the server, have a superuser run `CREATE EXTENSION vector;` in this database, and migrate again."
        ) from None


class Migration(migrations.Migration):
    operations = [migrations.RunPython(create_extension, migrations.RunPython.noop)]
