"""A planner's whole day in a real browser."""

import json
import re

from models import FAN
from playwright.sync_api import expect, sync_playwright
from servers import serving

LABEL = '<img src=x onerror="alert(1)"> & <b>shaft</b>'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def test_from_an_upload_to_a_closed_case_in_sparql(chromium, tmp_path, write):
    labels = write(f"<https://example.org/cooling-tower#Shaft1> rdfs:label {json.dumps(LABEL)} .")
    with serving(FAN, labels, "--kb", tmp_path / "plant.kb") as (_, address), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        troubles, requests = [], []
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("pageerror", troubles.append)
        page.on("dialog", troubles.append)
        page.on("request", lambda request: requests.append(request.url))
        main = page.get_by_role("main")

        def press(role, name):
            with page.expect_navigation():
                page.get_by_role(role, name=name).first.press("Enter")
            assert main.locator("img[src=x], b:text-is('shaft')").count() == 0

        page.goto(address)
        expect(main).to_contain_text("No data")
        press("link", "Data")
        page.get_by_label("File of readings").set_input_files(FAN / "unbalance.csv")
        press("button", "Preview readings")
        expect(main).to_contain_text("CT1_TT102")
        press("button", re.compile("^Store"))

        press("link", "Worklist")
        press("link", f"Unbalance on {LABEL}")
        expect(main).to_contain_text(f"A fault is 92% likely. The best explanation is unbalance on {LABEL} (63%).")
        press("link", "Start the guided check")
        for count in (1, 2):
            answer_the_check(page, press)
            assert len(page.request.get(f"{address}/api/cases/1").json()["checks"]) == count

        press("link", "Work order")
        press("button", "Order the work")
        expect(main).to_contain_text("Work ordered")
        press("link", "Close out")
        page.get_by_label("Confirmed").check()
        press("button", "Close the case")

        press("link", "SPARQL")
        page.get_by_role("textbox").fill(
            "SELECT ?case ?fault { ?case odb:outcome 'confirmed' ; odb:found/rdfs:label ?fault }"
        )
        press("button", "Run")
        expect(main.get_by_role("table")).to_contain_text(f"unbalance on {LABEL}")
        main.get_by_role("table").get_by_role("link").first.click()
        expect(main).to_contain_text("Closed: confirmed")
    assert troubles == []
    assert [url for url in requests if not url.startswith((address, "data:"))] == []


def answer_the_check(page, press):
    """As on a shaft that is out of balance, with clean blades and nothing else wrong."""
    if not (groups := page.locator("fieldset fieldset").filter(has=page.get_by_role("radio")).all()):
        return press("button", re.compile("^No$"))
    for group in groups:
        group.get_by_text("Yes" if "igh once-per-revolution" in group.inner_text() else "No", exact=True).click()
    return press("button", "Save the answers")
