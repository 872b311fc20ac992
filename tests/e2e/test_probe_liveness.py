"""What the planner concludes from the code around a probe."""
import pytest

from probing import SOURCES, assert_counts, probe, probe_unharmed


@pytest.mark.parametrize("options", [["-c"], ["-ce", "--light"]])
def test_flags_that_are_read_are_kept(kit, options):
    program = kit.build("probe/live_flags.c", SOURCES / "live_flags.S")
    assert_counts(probe_unharmed(kit, ["dappprof", *options], program))


def test_a_table_ends_at_the_check_of_a_byte_if_the_index_fits_into_one(kit):
    program = kit.build("probe/narrow_check.S")
    report = probe(kit, "dappprof", "-e", "--only", "main", program, "second", status=8)
    assert report.census == (1, 1, 0, 0)


def test_a_first_instruction_that_is_entered_midway_stays(kit):
    program = kit.build("probe/entered_midway.S")
    assert probe(kit, "dappprof", "-c", program, status=7)["COUNT"]["main"] == 1
