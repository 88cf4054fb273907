"""The panels that other apps add to the pages of queries, runs and results. Each returns safe HTML, or ""."""

from diagnosis.admin import diagnoses, fixes
from evals.admin import reviews
from evals.admin.queries import QueryAdmin
from evals.admin.results import ResultAdmin
from evals.admin.runs import RunAdmin
from planara_eval.dashboard import charts
from sampling.admin import manuals

QueryAdmin.panels = [manuals.stale_panel, fixes.query_panel, charts.panel]
RunAdmin.panels = [diagnoses.run_panel]
ResultAdmin.panels = [diagnoses.result_panel, fixes.result_panel, reviews.panel]
