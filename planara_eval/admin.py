"""The panels that other apps add to the pages of queries, runs, results and traffic. Each returns safe HTML, or ""."""

from diagnosis.admin import diagnoses, fixes
from evals.admin import reviews
from evals.admin.queries import QueryAdmin
from evals.admin.results import ResultAdmin
from evals.admin.runs import RunAdmin
from planara_eval.dashboard import charts
from sampling.admin import inbox, manuals
from sampling.admin.traffic import TrafficAdmin

QueryAdmin.panels = [manuals.stale_panel, inbox.reports_panel, fixes.query_panel, charts.panel]
TrafficAdmin.panels = [charts.traffic]
RunAdmin.panels = [diagnoses.run_panel]
ResultAdmin.panels = [diagnoses.result_panel, fixes.result_panel, reviews.panel]
