"""The page of a heap profile."""
import pytest
from selenium.webdriver import ActionChains, Keys

from heap_examples import CACHE, KIB, MIB, Heap, at, server

HOSTILE = "</script><img src=x onerror=alert(1)>"


def point(page, across, up):
    page.run("document.querySelector('.heap-chart').scrollIntoView({block: 'center'})")
    [box] = page.boxes(".heap-chart .plot")
    actions = ActionChains(page.driver, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(int(box["x"] + across * box["width"]),
                                                        int(box["bottom"] - up * box["height"]))
    return actions


def rows(page, title):
    return [" ".join(f"{row['Line']} {row[title]}".split()) for row in page.table()]


@pytest.mark.every_screen
def test_a_leak_stands_out_from_a_cache(page):
    page.show(server())
    assert page.text("[aria-selected=true]") == "Heap"
    assert page.text(".finding") == "Still growing remember (session.c:88), by 20.0 MiB a second"
    assert rows(page, "Over time") == [
        "fill_cache cache.c:31 steady", "remember session.c:88 growing",
        "compact store.cc:140 freed", "parse parser.c:57 freed"]
    assert rows(page, "Still held")[:2] == ["fill_cache cache.c:31 120 MiB",
                                            "remember session.c:88 100 MiB"]
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    assert page.text("aside h2") == "remember"
    assert [text.split()[-1] for text in page.texts(".caption")] == ["cache.c:31", "session.c:88"]
    point(page, 0.45, 0.7).click().perform()
    assert page.text("aside h2") == "compact"
    page.run("document.querySelector('.heap-chart .plot').focus()")
    page.press(Keys.HOME, *[Keys.RIGHT] * 22)
    assert page.text(".tooltip") == (
        "325 MiB at 2.25 s parse parser.c:57: 10.0 MiB compact store.cc:140: 150 MiB "
        "remember session.c:88: 45.0 MiB fill_cache cache.c:31: 120 MiB Resident: 330 MiB")


def test_each_metric_has_its_flame_graph_and_filters_reach_the_chart(page):
    heap = server(64 * KIB, mapped=True)
    heap.map([at("main", 1), at(HOSTILE, 2, HOSTILE)], 2 * MIB, MIB)
    page.show(heap)
    text = page.kit.run("report", "in").stdout
    size, unit, margin = rows(page, "Still held")[0].replace("±", " ±").split()[-3:]
    assert f"{size} {unit} {margin} " in " ".join(text.split())
    page.choose("Thread", "worker")
    assert rows(page, "Over time") == ["parse parser.c:57"]
    page.choose("Thread", "All threads")
    page.found("session.c", "table")
    assert len(page.table()) == 1
    page.found("", "table")
    page.click("Flame graph")
    for metric, heaviest, row in (("inuse_space", "fill_cache", 3), ("alloc_space", "parse", 4),
                                  ("peak_space", "compact", 3), ("mmap_inuse_space", HOSTILE, 2)):
        page.choose("Metric", metric)
        assert page.find(".card").get_attribute("title") == heaviest
        assert page.box_at(0.05, row).startswith(heaviest)


def test_a_heap_that_holds_nothing_or_has_no_history_still_opens(page):
    heap = Heap()
    heap.allocate(CACHE, MIB, 1, 0, 1)
    page.show(heap)
    assert page.text("aside h2") == "fill_cache"
    page.show(Heap())
    assert "no samples" in page.text(".notices")
    page.show(heap, heap.save(page.kit.dir / "other"))
    assert "no heap over time" in page.text(".panel")
