"""What the admin's first page shows."""

from typing import Any

from tenants.middleware import Request


def context(request: Request, context: dict[str, Any]) -> dict[str, Any]:
    return {**context, "title": request.namespace.name}
