"""Drives an HTML report in a browser."""
import contextlib
import json

from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness import wait_until

ROW_HEIGHT = 21
WIDE, PHONE = (1280, 860), (390, 844)


class Page:
    def __init__(self, kit, driver, size):
        self.kit, self.driver, self.url, self.is_phone = kit, driver, "", size == PHONE
        driver.set_viewport(*size)
        wait_until(lambda: self.run("return [innerWidth, innerHeight]") == list(size), "the size")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def run_inside(self, script, *arguments):
        """Runs among the page's own globals, which Firefox hides from the driver's scripts."""
        return json.loads(self.run("""
            const script = document.createElement('script');
            script.text = `document.currentScript.title =
                JSON.stringify((function () {${arguments[0]}})(...${arguments[1]}))`;
            document.head.append(script);
            return script.title""", script, json.dumps(arguments)))

    def open(self, name, address=""):
        url = (self.kit.dir / name).as_uri()
        if address and url == self.url:
            self.driver.get("about:blank")  # or the browser would only move within the page
        self.url = url
        self.driver.get(self.url + address)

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
        """Each row as a dict by column title, with functions under their full names."""
        return self.driver.execute_script("""
            const [head, ...rows] = document.querySelector(arguments[0] + ' table').rows;
            return rows.map(row => Object.fromEntries([...row.cells].map(
                (cell, i) => [head.cells[i].textContent,
                    cell.querySelector(':scope > .name')?.ariaLabel ??
                        cell.innerText.trim()])))""", within)

    def click(self, label, within="body"):
        self.tap(self.find(within).find_element(By.XPATH,
                                                f'.//button[normalize-space()="{label}"]'))

    def tap(self, target):
        """Clicks an element or a selector, clear of what stays in place while the page scrolls."""
        element = self.find(target) if isinstance(target, str) else target
        self.run("arguments[0].scrollIntoView({block: 'center', inline: 'nearest'})", element)
        element.click()

    @contextlib.contextmanager
    def details(self):
        """On a phone, the selected function's details must be opened."""
        if self.is_phone:
            self.click("Details")
        yield
        if self.is_phone:
            self.click("Close")

    def found(self, text, selector):
        """Pastes a search, and gives the texts that then show."""
        self.run("""const box = document.querySelector('[type=search]');
            box.value = arguments[0];
            box.dispatchEvent(new Event('input'))""", text)
        return self.texts(selector)

    def cut_names(self):
        return self.run("""return [...document.querySelectorAll('.fits')]
            .filter(name => name.scrollWidth > name.clientWidth).map(name => name.textContent)""")

    def boxes(self, selector):
        """The places of elements on the screen."""
        return self.run("""return [...document.querySelectorAll(arguments[0])]
            .map(element => element.getBoundingClientRect().toJSON())""", selector)

    def reach(self, selector):
        """Scrolls to an element, and gives its place on the screen."""
        self.run("document.querySelector(arguments[0]).closest('.panel').scrollIntoView(false)",
                 selector)
        return self.boxes(selector)[0]

    def labels(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.ariaLabel)",
                        selector)

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def is_in_sight(self, selector):
        """Whether its middle is on the screen, and neither scrolled away nor covered."""
        return self.run("""
            const element = document.querySelector(arguments[0]);
            const {x, y, width, height} = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + width / 2, y + height / 2))""",
                        selector)

    def choose(self, label, text):
        Select(self.find(f'select[aria-label="{label}"]')).select_by_visible_text(text)

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def point(self, across, row):
        """Moves to a place in the flame graph: a share of its width, and a row."""
        box = self.reach("canvas")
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
        assert self.driver.complaints(self.url) == []
