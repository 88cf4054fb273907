"""Reviews of nightly answers: the page of unsure ones, the panel on a result's page, and the list of verdicts."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html

from core.errors import Refused
from core.text import one_line
from evals import results
from evals.domain.outcomes import best_answer
from evals.grading.reviews import answer_digest
from evals.highlights import shown
from evals.models import AnswerReview, Result, Run
from evals.reports.answers import answer_line
from evals.reviews import MAX_REASON_CHARS, latest_run, review_answer, to_review, unsure_answers
from evals.templatetags.verdicts import badge
from tenants.admin.base import actor_of
from tenants.admin.read_only import ReadOnlyAdmin, ids, powers
from tenants.middleware import Request

SHOWN = 20
SETTLED_AS = {"pass": "right", "fail": "wrong"}


def panel(request: Request, result: Result) -> str:
    answers: dict[str, tuple[int, Any]] = {}
    for number, attempt in enumerate(result.history, 1):
        if not attempt.reply.error:
            answers.setdefault(answer_digest(attempt), (number, attempt))
    reviews, seen = [], set()
    for review in AnswerReview.objects.filter(query=result.query_id).order_by("-id")[:SHOWN]:
        read = (review.fingerprint, review.digest)
        if review.fingerprint != result.revision.fingerprint:
            reviews.append((review, "Stale: it was for another version of the query."))
        elif review.digest not in answers:
            reviews.append((review, f"Stale: it was for another answer, “{answer_line(review.answer)}”"))
        else:
            reviews.append((review, "A later review replaced it." if read in seen else ""))
        seen.add(read)
    context = {
        "result": result,
        "answers": answers if result.run.state == Run.State.COMPLETE else {},
        "reviews": reviews,
        "longest": MAX_REASON_CHARS,
        "chosen": results.ResultSelection.read(request.GET),
        **powers(request),
    }
    return render_to_string("evals/results/review.html", context, request)


@admin.register(AnswerReview)
class AnswerReviewAdmin(ReadOnlyAdmin):
    intro = "People's verdicts on answers, which take the grader's place. Give one under “Review” on any result."
    list_display = ["query", "grader", "given", "why", "reviewer", "at"]
    list_filter = ["verdict", "grader_passed"]
    search_fields = ["query__text", "=query__id", "query__key", "reason"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AnswerReview]:
        return super().get_queryset(request).select_related("query").defer("answer")

    def get_urls(self) -> list[Any]:
        return [
            self.route("give/", self.give, methods=["POST"]),
            self.route("unsure/", self.unsure, methods=["GET"]),
            self.route("settle/", self.settle, methods=["POST"]),
            *super().get_urls(),
        ]

    def grader(self, review: AnswerReview) -> str:
        return badge({True: "passed", False: "failed", None: "no verdict"}[review.grader_passed])

    @admin.display(description="review")
    def given(self, review: AnswerReview) -> str:
        return badge({"pass": "passed", "fail": "failed"}.get(review.verdict, review.verdict))

    @admin.display(description="reason")
    def why(self, review: AnswerReview) -> str:
        return one_line(review.reason, 120)

    def detail(self, request: Request, review: AnswerReview) -> HttpResponse:
        return redirect("admin:evals_result_change", review.result_id)

    def give(self, request: Request) -> HttpResponse:
        result = get_object_or_404(Result, pk__in=ids([request.POST.get("result", "")]))
        typed = {name: request.POST.get(name, "") for name in ("digest", "verdict", "reason")}
        review_answer(result=result, reviewer=actor_of(request), **typed)
        result.refresh_from_db()
        messages.success(request, f"Your verdict is saved. The result's outcome is {result.outcome}.")
        page = reverse("admin:evals_result_change", args=[result.pk])
        return redirect(f"{page}?{results.ResultSelection.read(request.GET).query_string}")

    def unsure(self, request: Request) -> HttpResponse:
        """One unsure answer of the latest run or, from the given result on, of that result's run."""
        asked = request.GET.get("result")
        start = get_object_or_404(Result.objects.defer("log"), pk__in=ids([asked])) if asked else None
        run = start.run if start else latest_run()
        waiting = list(to_review(run).values_list("pk", flat=True))
        if start and start.pk in waiting:
            place = waiting.index(start.pk)
            waiting = waiting[place:] + waiting[:place]
        context: dict[str, Any] = {"title": "Unsure answers", "run": run}
        if answer := next(unsure_answers(waiting), None):
            result = answer.result
            waiting = waiting[waiting.index(result.pk) :]
            context |= {
                "result": result,
                "digest": answer.digest,
                "checks": answer.attempt.misses,
                "today": shown(answer.attempt),
                "reference": result.entry and shown(best_answer(result.entry.history)),
                "left": len(waiting),
                "following": next(iter(waiting[1:]), None),
            }
        return self.render(request, "evals/results/unsure.html", **context)

    def settle(self, request: Request) -> HttpResponse:
        result = get_object_or_404(Result, pk__in=ids([request.POST.get("result", "")]))
        verdict, digest = request.POST.get("verdict", ""), request.POST.get("digest", "")
        if not (word := SETTLED_AS.get(verdict)):
            raise Refused("Choose right or wrong.")
        waiting = list(to_review(result.run).values_list("pk", flat=True))
        review_answer(
            result=result, digest=digest, verdict=verdict, reason=f"Marked {word}.", reviewer=actor_of(request)
        )
        page = reverse("admin:evals_result_change", args=[result.pk])
        saved = 'The answer to “{}” is marked {}. <a class="underline" href="{}">Change that</a>'
        messages.success(request, format_html(saved, result.query, word, page))
        # Go on from this result, so that skipped ones come last. This one may have another unsure answer.
        onward = waiting[waiting.index(result.pk) :] if result.pk in waiting else []
        still = set(to_review(result.run).values_list("pk", flat=True))
        return redirect(f"{self.url('unsure')}?result={next((pk for pk in onward if pk in still), result.pk)}")
