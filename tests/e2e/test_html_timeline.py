"""The page's Timeline, Waits and Processes, driven in a browser and checked against the text."""
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from programs import ROOT
from sampling import Sampled
from timed import as_json, wait_named

RULER_HEIGHT, TRACK_HEIGHT, CHART_ROW = 30, 18, 17
LABELS_PART = 0.18


def sample(page, source, *arguments):
    run = Sampled(page.kit, "--html", "page.html", "--", page.kit.build(source), *arguments)
    page.open("page.html")
    return run


def pointer_at(page, across, y, pane="tracks", actions=None):
    """`across` is a share of the time axis."""
    box = page.reach(f"canvas.{pane}")
    actions = actions or ActionChains(page.driver, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(
        round(box["x"] + box["width"] * (LABELS_PART + across * (1 - LABELS_PART))),
        round(box["y"] + y))
    actions.w3c_actions.key_action.pause()
    return actions


def drag(page, start, end):
    held = pointer_at(page, start, 40).click_and_hold()
    pointer_at(page, end, 40, actions=held).release().perform()


def shown(page):
    return [float(time) for time in re.findall(r"[\d.]+", page.text(".status .shown"))]


def selected(page):
    return [float(page.find(f'input[aria-label="{end}"]').get_attribute("value"))
            for end in ("From", "To")]


def focus_by_tab(page, is_wanted):
    for _ in range(80):
        page.press(Keys.TAB)
        if is_wanted(page.driver.switch_to.active_element):
            return
    pytest.fail("the Tab key does not lead there")


def assert_functions_agree(page, saved):
    start, end = selected(page)
    report = as_json(page.kit, saved, "--from", start, "--to", end)
    page.click("Functions")
    in_page = {row["Function"]: int(row["Samples"].replace(",", "")) for row in page.table()}
    in_text = {one["name"]: one["self"]["samples"] for one in report["functions"]}
    assert sum(in_page.values()) == sum(in_text.values()) > 0
    heaviest = report["functions"][0]["name"]
    assert in_page[heaviest] == pytest.approx(in_text[heaviest], abs=1)
    page.click("Timeline")


def test_dragging_selects_and_the_mouse_zooms_down_to_a_flame_chart(page):
    run = sample(page, "sample/stall.c", 1, 0.4, 300, "sleep")
    page.click("Timeline")
    length = shown(page)[1]
    drag(page, 0.2, 0.55)
    assert selected(page) == pytest.approx([0.2 * length, 0.55 * length], abs=0.01)
    assert "% of all" in page.text(".total")
    assert_functions_agree(page, run.saved)

    page.click("Zoom to range")
    assert shown(page) == pytest.approx(selected(page), abs=0.001)
    pointer_at(page, 0.95, RULER_HEIGHT + 9).perform()
    assert "blocked in clock_nanosleep in rebuild_table" in page.text(".tooltip")
    pointer_at(page, 0.95, 1.5 * CHART_ROW, "stacks").click().perform()
    assert page.text("aside h2") == "rebuild_table"

    before = shown(page)
    ActionChains(page.driver).key_down(Keys.CONTROL).perform()
    ActionChains(page.driver).scroll_from_origin(
        ScrollOrigin.from_element(page.find("canvas.tracks")), 0, -150).perform()
    ActionChains(page.driver).key_up(Keys.CONTROL).perform()
    start, end = shown(page)
    assert end - start == pytest.approx((before[1] - before[0]) / 2, abs=0.002)
    ActionChains(page.driver).key_down(Keys.SHIFT).perform()
    drag(page, 0.75, 0.25)
    ActionChains(page.driver).key_up(Keys.SHIFT).perform()
    assert shown(page)[0] == pytest.approx((start + end) / 2, abs=0.003)
    page.tap(".range")
    assert "% of all" not in page.text(".total")


def test_the_keyboard_zooms_pans_selects_and_finds_the_stall(page):
    run = sample(page, "sample/stall.c", 1.5, 0.7, 100, "lock")
    stall = as_json(page.kit, run.saved)["timeline"]["stalls"][0]
    page.press("3")
    focus_by_tab(page, lambda element: element.tag_name == "canvas")
    length = shown(page)[1]
    page.press("+", Keys.RIGHT, Keys.ENTER)
    assert selected(page) == pytest.approx([0.3 * length, 0.8 * length], abs=0.002)
    page.press("n")
    assert selected(page) == pytest.approx([stall["from_ns"] / 1e9, stall["to_ns"] / 1e9], abs=1e-5)
    assert page.text(".status b") == f"{stall['thread']} ({stall['tid']})"
    assert f"Stall {stall['text']} Show" in page.texts(".finding")
    page.press(*[Keys.UP] * 5)
    assert page.text(".status b").startswith("stall")
    page.press(Keys.DOWN, Keys.ESCAPE, Keys.ESCAPE)
    assert page.text(".status b").startswith("worker") and shown(page) == [0, length]
    page.press("n")
    assert_functions_agree(page, run.saved)


def assert_holders_agree(page, wait):
    shares = [float(text.split("%")[0]) for text in page.texts('[aria-label="Holders"] .party')]
    truth = [100 * holder["time_ns"] / wait["time_ns"] for holder in wait["holders"]]
    assert shares[0] == pytest.approx(truth[0], abs=0.2)
    assert wait["holders"][0]["stack"][0] in page.text('[aria-label="Holders"] .party')


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_a_wait_leads_to_its_holder_and_on(page, by):
    run = sample(page, "sample/blockers.c", "chain", 0.5)
    report = as_json(page.kit, run.saved)
    if by == "mouse":
        page.click("Waits")
        page.tap('.wait[title="mutex outer"]')
    else:
        page.press("4")
        focus_by_tab(page, lambda element: "wait" == element.get_attribute("class"))
        page.press(*[Keys.DOWN] * [one["name"] for one in report["waits"]].index("outer"))
    outer = wait_named(report, "mutex outer")
    assert page.text(".parties h2") == f"mutex outer: {outer['time_ns'] / 1e6:.0f} ms"
    assert_holders_agree(page, outer)
    assert "waiting for mutex inner" in page.text('[aria-label="Holders"]')
    if by == "mouse":
        page.click("Follow")
    else:
        focus_by_tab(page, lambda element: element.text == "Follow")
        page.press(Keys.ENTER)
    assert page.text(".parties h2").startswith("mutex inner")
    assert re.fullmatch(r"mutex outer → middle \(\d+\) →", page.text(".trail"))
    assert_holders_agree(page, wait_named(report, "mutex inner"))
    page.tap('[aria-label="Holders"] .who .more')
    assert page.text(".status b").startswith("blockers")


@pytest.mark.parametrize("source, arguments, title", [
    ("sample/holders.c", [1, 2000, "together"], "mutex cache.lock"),
    ("sample/blockers.c", ["child", 1], "child (any)")])
def test_holders_within_a_range_agree_with_the_text(page, source, arguments, title):
    run = sample(page, source, *arguments)
    page.click("Timeline")
    page.find('input[aria-label="From"]').send_keys(Keys.CONTROL, "a")
    page.press("0.3", Keys.TAB, "0.65", Keys.ENTER)
    assert selected(page) == [0.3, 0.65]
    page.click("Waits")
    page.tap(f'.wait[title="{title}"]')
    report = as_json(page.kit, run.saved, "--from", "0.3", "--to", "0.65")
    assert_holders_agree(page, wait_named(report, re.escape(title)))


def test_the_first_screen_leads_to_a_deadlock(page):
    sample(page, "sample/blockers.c", "deadlock", 0.3)
    assert page.text(".finding").startswith("Deadlock For ")
    page.click("Show")
    page.click("Follow")
    page.click("Follow")
    assert "This closes a circle." in page.text('[aria-label="Holders"]')


def test_processes_agree_with_the_text_and_stay_text(page):
    hostile = "</script><img src=x>"
    run = Sampled(page.kit, "--html", "page.html", "--", "sh", "-c",
                  f"{page.kit.build('sample/blockers.c')} child 0.3; exit 0", hostile)
    page.open("page.html")
    processes = as_json(page.kit, run.saved)["timeline"]["processes"]
    assert page.text(".processes h2") == "Heaviest of 3 processes"
    page.click("Processes")
    rows = page.table()
    assert {int(row["PID"]): row["Status"] for row in rows} == {
        one["pid"]: one["status"] for one in processes}
    assert float(rows[0]["CPU"].removesuffix(" ms")) == pytest.approx(
        max(one["cpu_ns"] for one in processes) / 1e6, abs=0.6)
    assert page.find('.table .name[title^="sh -c"]').get_attribute("title").endswith(hostile)


def test_the_page_of_an_earlier_file_says_that_it_has_no_timeline(page):
    page.kit.run("report", ROOT / "tests/fixtures/format-1.pb.gz", "--out", "page.html")
    page.open("page.html")
    assert "Timeline" not in page.texts(".tabs button")
    page.click("About")
    assert "Timeline This profile has none." in page.text(".about")
