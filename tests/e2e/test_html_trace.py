"""The page of a trace."""
from programs import ROOT


def test_the_timeline_has_the_calls(page):
    page.kit.run("report", "--html", "trace.html", ROOT / "tests/fixtures/dapptrace.pb.gz")
    page.open("trace.html")
    page.click("Timeline")
    assert page.text(".timeline .status b").startswith("traced (")
    names = page.run_inside("""return layOutChart(eventsByColumn(1,
        {from: timeline.from, to: timeline.to, left: 0, width: 500}))
      .map(row => [...new Set(row.map(box => data.functions[tree.fn[box.node]][0]))])""")
    assert names == [["s_serves", "s_hangs"], ["s_naps"]]
