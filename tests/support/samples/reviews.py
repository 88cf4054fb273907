from evals.grading.reviews import answer_digest
from evals.models import Result
from evals.reviews import review_answer


def populate(namespace, mark):
    result = Result.objects.filter(change="regression").latest("pk")
    review_answer(result=result, digest=answer_digest(result.first), verdict="fail", reason=mark, reviewer=mark)
