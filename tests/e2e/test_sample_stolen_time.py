"""`sample` in a virtual machine whose host takes its CPUs away, which is faked."""
import pytest

import fake_machine
from sampling import THEFT_WARNING, Sampled, in_every_mode, shell_times

pytestmark = pytest.mark.alone


def robbed_of_a_quarter(kit, mode, frames):
    """The run, and the milliseconds for which the command was on a CPU, the stolen ones too."""
    timed = f"{kit.build('sample/deep.c')} 0.7 {frames}; times"
    run = Sampled(kit, "--", "bash", "-c", timed, mode=mode, env=fake_machine.robbed(kit, 2))
    return run, 1000 * shell_times(run.stdout)


@in_every_mode
def test_stolen_time_is_runnable_under_a_deep_stack(kit, mode):
    run, on_cpu = robbed_of_a_quarter(kit, mode, 400)
    assert run.states()["running"] == pytest.approx(0.75 * on_cpu, rel=0.04)
    assert run.states()["runnable"] > 0.2 * on_cpu
    assert THEFT_WARNING in run.stderr


def test_a_host_that_takes_nothing_gives_no_warning(kit):
    run = Sampled(kit, "--", kit.build("sample/deep.c"), 0.3, env=fake_machine.robbed(kit, 0))
    assert THEFT_WARNING not in run.stderr
