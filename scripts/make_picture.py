"""Draws the README's picture: the top of a run's page, with two of its charts moved up.

    python scripts/make_picture.py results/libri-mini docs/report.png

It needs Chromium, and the `dev` extra.
"""

import shutil
import sys

from playwright.sync_api import sync_playwright

import vpbench

REARRANGE = """() => {
    const section = name => document.querySelector(`section[aria-labelledby="${name}"]`);
    const top = section("leaderboard"), charts = section("trade-off").querySelector(".figures");
    charts.append(section("pools").querySelector("figure"));
    top.querySelector(".terms")?.remove();
    top.append(charts);
    while (top.nextElementSibling) top.nextElementSibling.remove();
    document.body.style.margin = "1rem auto";
}"""


def main(run: str, picture: str) -> None:
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 600})
        page.set_content(vpbench.load_results(run).html())
        page.evaluate(REARRANGE)
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
