"""Drives an HTML report in Chromium."""
import json

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

ROW_HEIGHT = 21


class Page:
    def __init__(self, kit, driver):
        self.kit, self.driver, self.url = kit, driver, ""

    def open(self, name):
        self.url = (self.kit.dir / name).as_uri()
        self.driver.get(self.url)

    def show(self, profile, *options):
        self.kit.run("report", profile.save(self.kit.dir / "in"), "--out", "page.html", *options)
        self.open("page.html")

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        found = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)
        return [" ".join(text.split()) for text in found]

    def text(self, selector):
        return self.texts(selector)[0]

    def table(self, within=".panel"):
        """Each row as a dict by column title."""
        return self.driver.execute_script("""
            const [head, ...rows] = document.querySelector(arguments[0] + ' table').rows;
            return rows.map(row => Object.fromEntries([...row.cells].map(
                (cell, i) => [head.cells[i].textContent, cell.innerText.trim()])))""", within)

    def click(self, label, within="body"):
        self.find(within).find_element(By.XPATH, f'.//button[normalize-space()="{label}"]').click()

    def choose(self, label, text):
        Select(self.find(f'select[aria-label="{label}"]')).select_by_visible_text(text)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def point(self, across, row):
        """Moves to a place in the flame graph: a share of its width, and a row."""
        box = self.find("canvas").rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + across * box["width"]), int(box["y"] + (row + 0.5) * ROW_HEIGHT))
        return actions

    def box_at(self, across, row):
        self.point(across, row).perform()
        return self.text(".tooltip") if self.find(".tooltip").is_displayed() else None

    def pixel(self, across, row):
        return self.driver.execute_script("""
            const canvas = document.querySelector('canvas'), [across, y] = arguments;
            const copy = new OffscreenCanvas(1, 1).getContext('2d');
            copy.drawImage(canvas, -Math.round(across * canvas.width), -y - 2);
            return [...copy.getImageData(0, 0, 1, 1).data]""", across, row * ROW_HEIGHT)

    def assert_quiet(self):
        assert self.driver.get_log("browser") == []
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"] for event in events
                    if event["method"] == "Network.requestWillBeSent"]
        assert {request["request"]["url"] for request in requests
                if request["documentURL"] == self.url} - {"data:,"} == {self.url}
