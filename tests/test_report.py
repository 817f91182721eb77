"""The HTML page, in a real browser."""

import shutil
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
from inspection import ODD_NAMES, gappy, signups
from playwright.sync_api import expect, sync_playwright

import samefit as sf

SCRIPT = "</script><script>alert(1)</script><img src=x onerror=alert(2)>"
PAINTED = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((value, at) => at % 4 == 3 && value == 255).length;
}"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "these tests need `chromium` on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def opened(browser, tmp_path):
    """Shows a page, and fails on any error, dialog or request."""

    @contextmanager
    def show(html, width=1200):
        path, troubles = tmp_path / "report.html", []
        path.write_text(html, encoding="utf-8")
        with browser.new_page(viewport={"width": width, "height": 900}, offline=True) as page:
            for event in ("console", "pageerror", "dialog"):
                page.on(event, troubles.append)
            page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request))
            page.goto(path.as_uri())
            yield page
        assert troubles == []

    return show


def table(seed, broken=False):
    rows = signups(2000, seed, broken).rename_columns({"age": SCRIPT})
    return rows.append_column("level", [np.resize([SCRIPT, *ODD_NAMES[:3]], 2000)])


REPORTS = {
    "profile": lambda: sf.profile(table(1), by="level", time="at"),
    "drift": lambda: sf.drift(table(1), table(2, broken=True), by="level", time="at"),
    "validate": lambda: sf.validate(sf.Recipe(sf.log(SCRIPT), sf.one_hot("level")).fit(table(1)), table(1)),
    "compare": lambda: sf.compare(table(1), SCRIPT),
}


@pytest.mark.parametrize("width", [1200, 360])
@pytest.mark.parametrize("name", REPORTS)
def test_charts_are_drawn_and_names_stay_text(name, width, opened):
    with opened(REPORTS[name]().to_html(), width) as page:
        for card in page.locator(".card").all():
            card.scroll_into_view_if_needed()
            expect(card.locator("dl")).to_be_visible()
        charts = page.locator("canvas").all()
        assert charts and all(chart.evaluate(PAINTED) > 200 for chart in charts)
        assert page.locator("h2").first.inner_text() == "Findings"
        assert SCRIPT in page.inner_text("body")
        assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_of_500_columns_only_those_in_view_are_drawn(opened):
    rng = np.random.default_rng(1)
    wide = pa.table({f"c{at}": gappy(rng.normal(size=200), rng.random(200) < 0.1) for at in range(500)})
    with opened(sf.profile(wide).to_html()) as page:
        expect(page.locator("canvas").first).to_be_visible()
        assert page.locator(".card").count() == 500 and page.locator("canvas").count() < 40
        page.get_by_label("Find a column").fill("c499")
        expect(page.locator(".card:visible canvas")).to_have_count(1)


def test_in_a_notebook(opened):
    frames = REPORTS["profile"]()._repr_html_() + sf.suggest(table(1))._repr_html_()
    with opened(f'<!doctype html><meta charset="utf-8">{frames}') as page:
        profile, suggestion = (page.frame_locator("iframe").nth(at) for at in range(2))
        expect(profile.locator("canvas").first).to_be_visible()
        expect(suggestion.locator("pre")).to_contain_text(SCRIPT)
