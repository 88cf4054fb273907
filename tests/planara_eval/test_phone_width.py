"""In Chromium, at a phone's width."""

from django.urls import reverse

from tenants.roles import Role
from tests.support.routes import routes
from tests.support.samples import populate

WITH_TABLES = {
    "diagnosis_calibration_changelist",
    "diagnosis_diagnosis_gaps",
    "evals_alert_change",
    "evals_baseline_change",
    "evals_query_changelist",
    "evals_run_change",
    "evidence_comparison_change",
    "integrations_channel_changelist",
    "knowledge_document_changelist",
    "knowledge_tuningversion_defaults",
}
# Until its font has come, an icon is as wide as its name, such as "check_small".
TOO_SMALL = """async () => {
    await Promise.all([...document.fonts].map((font) => font.load()));
    return [document.documentElement, ...document.querySelectorAll(".pl-card, .ev-scroll, #result_list td")]
        .filter((box) => box.scrollWidth > box.clientWidth + 1
            || (box.cellIndex && box.scrollHeight > box.clientHeight + 1))
        .map((box) => box.textContent.trim().slice(0, 40) || box.className);
}"""
LABELS = "(cells) => cells.map((cell) => cell.dataset.label)"


def test_tables_fit_and_each_cell_names_its_column(browser, namespace):
    populate(namespace, "How tight is the lower unit's drain plug in F150XB_2020_service_manual_rev3")
    page = browser.log_in(namespace, Role.ADMIN)
    page.set_viewport_size({"width": 390, "height": 800})
    addresses = {route.name: route.address(namespace) for route in routes() if route.name in WITH_TABLES}
    cut = {name: browser.visit(address).evaluate(TOO_SMALL) for name, address in addresses.items()}
    assert cut == {name: [] for name in WITH_TABLES}

    browser.visit(addresses["evals_baseline_change"])
    assert page.locator(".pl-table td").evaluate_all(LABELS) == ["Query", "Outcome", "Passed", "Confidence"]
    browser.visit(reverse("admin:tenants_tokenuse_changelist"))
    assert page.locator("#result_list td").evaluate_all(LABELS)[0] == "Month"
