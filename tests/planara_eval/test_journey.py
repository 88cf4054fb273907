"""In Chromium, from an empty namespace to reading a regression."""

from openpyxl import Workbook
from playwright.sync_api import expect

from evals.runs.worker import work_on_due_runs
from tests.support.assistant import WRONG, ScriptedAssistant

THERMOSTAT = "How do I remove the thermostat?"
COVER = "What goes under the cover?"


def test_from_an_empty_namespace_to_reading_a_regression(browser, namespace, serve, tmp_path):
    assistant = ScriptedAssistant()
    assistant.script(COVER, "Fit a new seal.")
    book = Workbook()
    for row in ("Question", "Facts"), (THERMOSTAT, "3 bolts"), (COVER, "gasket"):
        book.active.append(row)
    book.save(tmp_path / "golden.xlsx")
    page = browser.log_in(namespace)
    expect.set_options(timeout=20_000)

    def press(name, role="button"):
        with page.expect_navigation():
            page.locator("#content").get_by_role(role, name=name, exact=True).first.click()

    def sees(text):
        expect(page.locator("#main")).to_contain_text(text)

    def run(button):
        browser.visit("/admin/")
        press(button)
        sees("Run in progress")
        work_on_due_runs(seconds=30)

    press("Connect your assistant", "link")
    page.fill("[name=url]", serve(assistant.handle))
    press("Save and test")
    sees("The connection works")

    browser.visit("/admin/")
    press("Import golden queries", "link")
    page.set_input_files("[name=file]", tmp_path / "golden.xlsx")
    press("Preview")
    press("Import")

    run("Run the queries")
    sees("1 new failure")
    press("Sort the failures", "link")
    page.keyboard.press("w")
    page.keyboard.type("seal")
    press("Accept this wording as an alternative")
    sees("No failure is left to sort")

    run("Run now")
    press("Lock as baseline", "link")
    press("Lock the baseline")
    sees("Baseline 1: 2 of 2 passed")

    assistant.script(THERMOSTAT, WRONG)
    assistant.script(COVER, "Nothing.")
    run("Run now")
    sees("2 regressions")
    browser.visit("/admin/")
    sees("2 golden queries regressed")
    press(THERMOSTAT, "link")
    expect(page.locator("mark.good").first).to_have_text("3 bolts")
    expect(page.locator("mark.bad").first).to_have_text("4 bolts")
    for key, query in ("j", COVER), ("k", THERMOSTAT):
        with page.expect_navigation():
            page.keyboard.press(key)
        expect(page.locator("h2.ev-title")).to_have_text(query)
