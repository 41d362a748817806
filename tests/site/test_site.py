"""Browser tests for the built documentation site, at desktop and phone viewports. Run by `make test-site`."""

import inspect
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urldefrag, urljoin

import pytest
from playwright.sync_api import expect, sync_playwright

import nash_stacking

SITE_DIRECTORY = Path(__file__).parents[2] / "_docs"
PAGE_PATHS = sorted(
    path.relative_to(SITE_DIRECTORY).as_posix()
    for path in SITE_DIRECTORY.rglob("*.html")
    if "site_libs" not in path.parts
)
DESKTOP_VIEWPORT = {"width": 1280, "height": 900}
PHONE_VIEWPORT = {"width": 390, "height": 844}

# Lists horizontal overflow: the page beyond the viewport, or an image or formula beyond the <main> element.
FIND_OVERFLOW_SCRIPT = """() => {
  const rightEdge = document.querySelector("main").getBoundingClientRect().right + 1;
  const wideImages = [...document.querySelectorAll("main img")].filter(image =>
    image.getBoundingClientRect().right > rightEdge);
  const wideFormulas = [...document.querySelectorAll("math[display=block]")].filter(formula =>
    [...formula.querySelectorAll("mi, mn, mo, mtext")].some(token => token.getBoundingClientRect().right > rightEdge));
  const pageOverflow = document.documentElement.scrollWidth > innerWidth ? ["the page"] : [];
  return [...pageOverflow, ...wideImages.map(image => image.alt), ...wideFormulas.map(formula => formula.textContent)];
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def site_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE_DIRECTORY)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser_page(site_url):
    executable_path = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable_path, "Install Chromium or Chrome, and put it on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path)
        page = browser.new_page(base_url=site_url, viewport=DESKTOP_VIEWPORT)
        page.route(lambda url: not url.startswith(site_url), lambda route: route.abort())  # E.g. web fonts.
        yield page
        browser.close()


def test_home_page_shows_description_and_install_command(browser_page):
    browser_page.goto("index.html")
    expect(browser_page.get_by_text("It blends learners at the Nash equilibrium")).to_be_in_viewport()
    expect(browser_page.get_by_role("cell", name="pip install .", exact=True)).to_be_in_viewport()


def test_sidebar_lists_user_pages_before_internals(browser_page):
    browser_page.goto("index.html")
    entries = browser_page.locator("#quarto-sidebar .menu-text").filter(visible=True).all_inner_texts()
    assert entries == [
        "Home",
        "Tutorials",
        "The course",
        "The papers, reproduced",
        "Benchmarks",
        "The model file",
        "Reference",
        "Internals",
    ]


@pytest.mark.parametrize(
    ("query", "expected_page"),
    [("install", "index"), *((query, f"reference/{query}") for query in nash_stacking.__all__)],
)
def test_search_ranks_expected_page_first(browser_page, query, expected_page):
    browser_page.goto("index.html")
    browser_page.locator("#quarto-search button").click()
    browser_page.locator(".aa-Input").fill(query)
    assert f"{expected_page}.html" in browser_page.locator(".aa-Item a").first.get_attribute("href")


def test_reference_shows_method_signatures(browser_page):
    browser_page.goto("reference/NashStackingClassifier.html")
    signature_text = browser_page.locator("section#fit pre").inner_text()
    assert all(
        name in signature_text
        for name in list(inspect.signature(nash_stacking.NashStackingClassifier.fit).parameters)[1:]
    )


def test_solution_is_collapsed_until_clicked(browser_page):
    browser_page.goto("course/game.html")
    solution = browser_page.locator("details", has=browser_page.get_by_text("Solution", exact=True)).first
    expect(solution.locator("pre")).to_be_hidden()
    solution.locator("summary").click()
    expect(solution.locator("pre")).to_be_visible()


def test_pages_have_no_overflow_missing_alt_text_or_broken_links(browser_page, site_url):
    assert len(PAGE_PATHS) > 100
    errors = []
    links = set()
    targets = {urljoin(site_url, path.relative_to(SITE_DIRECTORY).as_posix()) for path in SITE_DIRECTORY.rglob("*")}
    for page_path in PAGE_PATHS:
        browser_page.goto(page_path)
        for viewport in (PHONE_VIEWPORT, DESKTOP_VIEWPORT):
            browser_page.set_viewport_size(viewport)
            errors += [
                (page_path, viewport["width"], "cropped", element)
                for element in browser_page.evaluate(FIND_OVERFLOW_SCRIPT)
            ]
        alt_texts = browser_page.eval_on_selector_all("main img", "images => images.map(image => image.alt)")
        errors += [(page_path, "no alt text") for alt_text in alt_texts if not alt_text]
        links |= set(
            browser_page.eval_on_selector_all("main a[href]:not(pre a)", "links => links.map(link => link.href)")
        )
        targets |= {
            f"{browser_page.url}#{element_id}"
            for element_id in browser_page.eval_on_selector_all("[id]", "nodes => nodes.map(node => node.id)")
        }
    internal_links = {re.sub("/$", "/index.html", unquote(link)) for link in links if link.startswith(site_url)}
    errors += [
        ("dead link", link)
        for link in internal_links
        if link not in targets or urldefrag(link).url.endswith((".ipynb", ".md"))
    ]
    assert not errors, "\n".join(map(str, errors))


@pytest.mark.parametrize("report_name", ["development", "validation"])
def test_tutorial_report_fits_phone_viewport(browser_page, report_name):
    browser_page.set_viewport_size(PHONE_VIEWPORT)
    browser_page.goto("tutorials/a_study.html")
    browser_page.get_by_role("link", name=f"the {report_name} report").click()
    expect(browser_page.get_by_role("heading", name="In short")).to_be_in_viewport()
    assert not browser_page.evaluate(FIND_OVERFLOW_SCRIPT)
    browser_page.set_viewport_size(DESKTOP_VIEWPORT)
