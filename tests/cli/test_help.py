import re

import pytest

import momentry as mt


def flags_by_heading(text):
    sections = re.findall(r"^(\S[^\n]*):\n((?:  .*\n)+)", text, re.M)
    return {
        heading: re.findall(r"^  (?:-\w, )?(--[\w-]+)", body, re.M) for heading, body in sections
    }


@pytest.mark.parametrize("command", ["fit", "select", "compare", "sketch"])
def test_every_flag_of_a_long_help_is_under_its_subject(cli, command):
    found = flags_by_heading(cli(command, "--help").out)
    assert found["Other options"] == ["--help"]
    assert "--column" in found["Which data"] and "--separator" in found["Reading files"]


def test_a_short_help_has_one_heading(cli):
    found = flags_by_heading(cli("count", "--help").out)
    assert list(found) == ["Arguments", "Options"] and "--time-limit" in found["Options"]


def test_version(cli):
    printed = cli("--version")
    assert (printed.code, printed.out) == (0, f"momentry {mt.__version__}\n")
