"""The page of a trace."""
import pytest

from programs import ROOT


def test_the_timeline_has_the_calls_and_its_fields_follow_the_zoom(page):
    page.kit.run("report", "--html", "trace.html", ROOT / "tests/fixtures/dapptrace.pb.gz")
    page.open("trace.html")
    page.click("Timeline")
    assert page.text(".timeline .status b").startswith("traced (")
    names = page.run_inside("""return layOutChart(eventsByColumn(1,
        {from: timeline.from, to: timeline.to, left: 0, width: 500}))
      .map(row => [...new Set(row.map(box => data.functions[tree.fn[box.node]][0]))])""")
    assert names == [["s_serves", "s_hangs"], ["s_naps"]]

    def fields():
        return [float(page.find(f'input[aria-label="{end}"]').get_attribute("value"))
                for end in ("From", "To")]

    start, end = fields()
    page.click("Zoom in")
    quarter = (end - start) / 4
    assert quarter > 0.01
    assert fields() == pytest.approx([start + quarter, end - quarter], abs=2e-6)
