import pytest

pytestmark = pytest.mark.sanitize


def test_version(kit):
    assert kit.run("--version").stdout.startswith("profkit 0.")


def test_unknown_command_is_wrong_usage(kit):
    assert "unknown command 'smaple'" in kit.run("smaple", status=2).stderr
