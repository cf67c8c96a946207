"""Opens a failure's report in headless Chromium: browse.py PAGE [FOLDER_FOR_SCREENSHOTS]."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import Page, sync_playwright


def background(page: Page) -> str:
    return str(page.evaluate("getComputedStyle(document.body).backgroundColor"))


def main(report: Path, shots: Path | None) -> None:
    def shoot(name: str) -> None:
        if shots:
            page.screenshot(path=shots / f"{name}.png")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1100, "height": 1150}, offline=True)
        requests: list[str] = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.resolve().as_uri())
        assert len(requests) == 1, requests
        assert page.locator(".lane").count() >= 2
        assert page.locator(".broke").is_visible()
        assert page.locator("dd b").count() == 0, "text became markup"

        change = page.locator(".version li").first
        assert not change.is_visible()
        for _ in range(100):
            page.keyboard.press("Tab")
            if page.locator(".version :focus").count():
                break
        page.keyboard.press("Enter")
        assert change.is_visible(), "the keyboard does not open a version"
        shoot("light")

        light = background(page)
        page.emulate_media(color_scheme="dark")
        assert background(page) != light
        shoot("dark")

        page.set_viewport_size({"width": 360, "height": 1400})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        shoot("narrow")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]) if len(sys.argv) > 2 else None)
