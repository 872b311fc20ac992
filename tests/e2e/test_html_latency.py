"""The page's Latency view and its timeline of slow calls, checked against the text."""
import re

import pytest
from selenium.webdriver import ActionChains, Keys

from diffing import diff
from examples import with_idle_thread
from synthetic import MILLISECOND, calls_profile

HOSTILE = "</script><img src=x onerror=alert(1)>"
SLOW = 121 * MILLISECOND


def service():
    """Two modes, and one outlier among a million calls."""
    profile = calls_profile(slowest=2, duration=10**9)
    profile.add_calls([HOSTILE], [5 * MILLISECOND])
    profile.add_calls([HOSTILE, "handle"], [1100] * 950_000 + [400_000] * 49_999 + [SLOW])
    profile.add_calls([HOSTILE, "hot"], [30] * 5000, estimated=True)
    profile.add_slow_call([HOSTILE, "handle"], 600 * MILLISECOND, SLOW, tid=7, thread=HOSTILE)
    profile.add_slow_call([HOSTILE, "handle"], 200 * MILLISECOND, 400_000, tid=8)
    return profile


@pytest.mark.every_screen
def test_an_outlier_leads_from_the_first_screen_to_the_timeline_and_back(page):
    page.show(service())
    assert page.text("[aria-selected=true]") == "Latency"
    assert "A call of handle took 121 ms" in page.text(".finding")
    text = page.kit.run("report", "in").stdout
    rows = {row["Function"]: row for row in page.table()}
    for name in ("handle", "hot"):
        cells = [rows[name][title].replace(",", "").replace("µ", "u")
                 for title in ("Count", "Total", "Mean", "P50", "P90", "P99", "Max")]
        assert re.search(f"{name} +" + " +".join(map(re.escape, cells)), text), cells
    assert (rows["hot"]["P50"], rows["hot"]["Max"]) == ("~30 ns", "-")
    assert [label.split(", ")[1] for label in page.labels(".lengths .bin")] == [
        "950,000 calls (95%)", "49,999 calls (5%)", "1 call (0.0001%)"]
    assert all(box["height"] >= 10 and box["width"] >= 2 for box in page.boxes(".bin > span"))
    first = page.table(".slowest")[0]
    assert (first["Start"], first["Thread"], first["Callers"]) == (
        "0.600000 s", f"{HOSTILE} (7)", HOSTILE)

    page.click("121 ms", ".slowest")
    assert "121 ms at 0.600000 s" in page.text(".call")
    page.press(Keys.DOWN)
    assert "400 µs at 0.200000 s in demo (8)" in page.text(".call")
    page.open("page.html", page.run("return location.hash"))
    assert "400 µs at 0.200000 s" in page.text(".call")
    box, actions = page.reach("canvas"), ActionChains(page.driver, duration=0)
    labels = max(0.18 * box["width"], 96)
    actions.w3c_actions.pointer_action.move_to_location(
        round(box["x"] + labels + 0.66 * (box["width"] - labels)), round(box["y"] + 39))
    actions.click().perform()
    page.press(Keys.ENTER)
    assert page.text(".slowest tr.selected").startswith("121 ms")


def test_the_page_has_the_outliers_of_the_text(page):
    page.show(with_idle_thread())
    assert "A call of wait took 121 ms, 99.0 ms of it in lock;" in page.text(".finding")
    page.click("Show", ".finding")
    assert page.text(".slowest tr.selected").startswith("121 ms")
    page.click("About")
    assert "next shorter or longer call" in page.text(".about")


def test_a_function_that_lacks_some_calls_has_no_percentiles(page):
    profile = calls_profile("perfcnt")
    for name, caller in (("f", "a.so"), ("f", "b.so"), ("g", "a.so")):
        profile.add_calls([name], [1024], spoiled=caller == "b.so", **{"from": caller, "to": "c"})
    page.show(profile)
    page.click("Latency")
    assert [row["Function"] for row in page.table()] == ["g"]


def test_without_outliers_the_latency_is_in_the_details_and_follows_the_filters(page):
    profile = calls_profile("perfcnt")
    for caller, length in (("a.so", 1024), ("b.so", 4096)):
        profile.add_calls(["f"], [length] * 100, **{"from": caller, "to": "demo"})
    profile.add_calls(["hot"], [30] * 10, estimated=True, **{"from": "a.so", "to": "demo"})
    page.show(profile)
    assert [row["Elapsed"] for row in page.table()] == ["512 µs", "~300 ns"]
    with page.details():
        assert page.texts("aside .marker")[:2] == ["P50 1.02 µs", "P90 4.10 µs"]
    page.click("Latency")
    page.choose("Caller", "b.so")
    assert [(row["Count"], row["P50"]) for row in page.table()] == [("100", "4.10 µs")]


def test_a_comparison_of_percentiles_opens_on_its_changes(page):
    old, new = calls_profile(), calls_profile()
    old.add_calls(["f"], [1024] * 2000)
    new.add_calls(["f"], [1024] * 1900 + [4096] * 100)
    new.add_calls(["g"], [512])
    diff(page.kit, old, new, "--metric", "p99", "--fail-above", "10", "--html", "d.html", status=3)
    page.open("d.html")
    assert [(row["Old"], row["New"], row["Change"]) for row in page.table()] == [
        ("1.02 µs", "4.10 µs", "+300.0% FAIL"), ("-", "512 ns", "new")]
    assert [label.split(", ", 1)[1] for label in page.labels(".lengths .bin")] == [
        "1,900 calls (95%), 2,000 before", "100 calls (5%), 0 before"]
