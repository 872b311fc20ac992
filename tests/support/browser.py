"""Headless Chromium, kept off the network."""
import json
import os
import shutil
from pathlib import Path

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1400,1000")


class Chromium(WebDriver):
    def set_viewport(self, width: int, height: int) -> None:
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def complaints(self, url: str) -> list[str]:
        """The console's messages since the last call, and all that the page at `url` fetched."""
        messages, entries = (self.execute("getLog", {"type": log})["value"]
                             for log in ("browser", "performance"))
        events = [json.loads(entry["message"])["message"] for entry in entries]
        requests = {event["params"]["request"]["url"] for event in events
                    if event["method"] == "Network.requestWillBeSent"
                    and event["params"]["documentURL"].startswith(url)}
        return [*map(str, messages), *(requests ^ {url}) - {"data:,"}]


def start_browser(directory: Path) -> Chromium:
    options = Options()
    for flag in (*FLAGS, f"--user-data-dir={directory / 'chromium'}"):
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.binary_location = shutil.which("chromium") or "chromium"
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return Chromium(service=Service(shutil.which("chromedriver") or "chromedriver"),
                    options=options)
