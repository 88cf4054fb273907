"""The site: settings, the command line, and what joins the apps together. Also `from planara_eval import grade`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from planara_eval.python.grading import CheckResult, Grade, grade

__all__ = ["CheckResult", "Grade", "grade"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, since every pytest run on the machine imports this package for the plug-in."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from planara_eval.python import grading

    return getattr(grading, name)
