"""The namespace, the base of every row that belongs to one, its members and keys, and the audit trails."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, ClassVar, Self

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models.sql import Query
from django.utils import timezone
from django_scopes import ScopedManager, get_scope

from core.errors import Refused
from tenants.roles import ROLE_HELP, Role, Scope
from tenants.scoping import OwnedQuerySet, require_scope


class Namespace(models.Model):
    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    is_active = models.BooleanField("active", default=True, help_text="An inactive namespace runs only when named.")
    monthly_token_cap = models.PositiveBigIntegerField(
        null=True, blank=True, help_text="Chat model tokens that it may use in a calendar month. Empty for no cap."
    )
    daily_screening_budget = models.PositiveIntegerField(
        null=True, blank=True, help_text="Live turns that are screened in a day. Empty for 2,000, and 0 for none."
    )
    created_at = models.DateTimeField(default=timezone.now, editable=False)
    # When the workers last went through its history for what is too old to keep.
    pruned_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        ordering = ["slug"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.pk is None and (clash := self.slug_clash()):
            raise ValidationError(clash)

    def slug_clash(self) -> str:
        """An error message if another namespace has this slug in a different letter case. Else blank."""
        twin = Namespace.objects.filter(slug__iexact=self.slug).exclude(slug=self.slug).first()
        if twin is None:
            return ""
        return f"The namespace {twin.slug} differs only in letter case. Write it so, or use another slug."

    def lock(self) -> None:
        """Inside a transaction: wait for others who change this namespace's queries, baselines or alerts."""
        # `no_key` leaves rows that only point at the namespace free to be written.
        Namespace.objects.select_for_update(no_key=True).values("pk").get(pk=self.pk)

    @classmethod
    def named(cls, slug: str) -> Self:
        try:
            return cls.objects.get(slug=slug)
        except cls.DoesNotExist:
            known = ", ".join(cls.objects.values_list("slug", flat=True)[:20]) or "none yet"
            raise Refused(
                f"There is no namespace {slug!r} (known: {known}). `planara-eval configure FILE` creates one."
            ) from None


class OwnedManager(models.Manager[Any]):
    def get_queryset(self) -> OwnedQuerySet[Any]:
        return OwnedQuerySet(self.model, using=self._db)

    def bulk_create(self, objs: Iterable[Any], *args: Any, **kwargs: Any) -> list[Any]:
        # With no scope, django-scopes hands out a query set of its own, which lets this through.
        return OwnedManager.get_queryset(self).bulk_create(objs, *args, **kwargs)


@lru_cache(maxsize=1024)
def _rows_of(model: type[models.Model], namespace_id: int) -> Query:
    """Nearly every query starts with this filter. Copying it is ten times as quick as building it."""
    return models.QuerySet(model).filter(namespace=namespace_id).query


def scoped_manager() -> Any:
    scoped: Any = type(ScopedManager(OwnedManager, namespace="namespace"))

    class Manager(scoped):
        def get_queryset(self) -> Any:
            active = get_scope()
            if active.get("_enabled") and (namespace_id := getattr(active.get("namespace"), "pk", None)):
                return OwnedQuerySet(self.model, _rows_of(self.model, namespace_id).chain(), self._db)
            return super().get_queryset()

    # mypy's Django plugin can't find by name a class that is made inside a function.
    Manager.__qualname__, Manager.__module__ = "Manager", models.Manager.__module__
    return Manager()


class Owned(models.Model):
    """A row that belongs to one namespace, and is reachable only `within` it."""

    namespace = models.ForeignKey(Namespace, on_delete=models.CASCADE, editable=False, related_name="+")

    objects: ClassVar[models.Manager[Self]] = scoped_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        require_scope(self.namespace_id)
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        require_scope(self.namespace_id)
        return super().delete(*args, **kwargs)


class Member(Owned):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.VIEWER, help_text=ROLE_HELP)
    # While a group gives a role, `role` is the higher of these two.
    group_role = models.PositiveSmallIntegerField(choices=Role, null=True, editable=False)
    role_without_group = models.PositiveSmallIntegerField(choices=Role, null=True, editable=False)
    joined_at = models.DateTimeField("joined", default=timezone.now, editable=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["namespace", "user"], name="member_once"),
            models.CheckConstraint(condition=models.Q(role__in=Role.values), name="member_role"),
        ]

    def __str__(self) -> str:
        return self.user.get_username()

    @property
    def given_role(self) -> int | None:
        """The role given by hand or by invitation."""
        return self.role if self.group_role is None else self.role_without_group

    def save_roles(self, *, given: int | None, by_group: int | None) -> Role:
        self.role = role = Role(max(given or 0, by_group or 0))
        self.group_role, self.role_without_group = by_group, given if by_group else None
        self.save()
        return role


class GroupRole(Owned):
    """The role that a group at the single sign-on provider gives in a namespace."""

    group = models.CharField(max_length=500, db_index=True)
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["namespace", "group"], name="group_once")]

    def __str__(self) -> str:
        return self.group


class Identity(models.Model):
    """Who an account is at the single sign-on provider. Such an account has no password."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="identity")
    issuer = models.TextField()
    subject = models.CharField(max_length=255)
    # As of the latest sign-in.
    groups = ArrayField(models.TextField(), default=list)
    # True if a group made the account a superuser, and so may undo that.
    gave_superuser = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class Invitation(Owned):
    """A link that makes one person a member. The row goes when it is used."""

    name = models.CharField("for", max_length=200, help_text="A name or address, to tell invitations apart.")
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.VIEWER, help_text=ROLE_HELP)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    invited_by = models.CharField(max_length=200, editable=False)
    expires_at = models.DateTimeField("expires", editable=False)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class ApiKey(Owned):
    name = models.CharField(max_length=200, help_text="What will use it, such as “CI” or “Technician app”.")
    prefix = models.CharField("starts with", max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = ArrayField(models.CharField(max_length=20, choices=Scope))
    created_by = models.CharField(max_length=200, editable=False)
    created_at = models.DateTimeField("created", default=timezone.now, editable=False)
    revoked_at = models.DateTimeField("revoked", null=True, editable=False)
    # The time of the latest request, and the count for that minute. They are stored so all processes share one count.
    used_at = models.DateTimeField("last used", null=True, editable=False)
    uses = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        verbose_name = "API key"
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.name


class Decision(models.Model):
    """Something that a person decided."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=50)
    summary = models.TextField()

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"


class AuditEvent(Owned, Decision):
    class Meta:
        ordering = ["-id"]


class InstallationEvent(Decision):
    """A decision about accounts, namespaces or the whole installation."""

    class Meta:
        ordering = ["-id"]


class Submission(models.Model):
    """A form that was sent lately, so that a repeat of it is known."""

    digest = models.CharField(max_length=64, primary_key=True)
    # Blank while it is being carried out.
    led_to = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return self.digest


class TokenUse(Owned):
    """The chat model tokens that a namespace has used. They count toward its monthly cap."""

    month = models.DateField()
    purpose = models.CharField(max_length=50)
    model = models.CharField(max_length=200)
    calls = models.PositiveBigIntegerField(default=0)
    tokens = models.PositiveBigIntegerField(default=0)

    class Meta:
        ordering = ["-month", "purpose"]
        constraints = [models.UniqueConstraint(fields=["namespace", "month", "purpose", "model"], name="token_use")]

    def __str__(self) -> str:
        return f"{self.purpose} in {self.month:%Y-%m}"
