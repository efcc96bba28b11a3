"""The commands that open channels of their own, with a proxy variable set."""

import pytest

from tests.cli.jobs import finish, job


@pytest.mark.parametrize("asked_of_the_proxy", ["https_proxy"], indirect=True)
@pytest.mark.parametrize("line", ["backup {folder}/backup", "load --duration 0.2 --arms 2"])
def test_a_command_reaches_loopback_directly(server, tmp_path, asked_of_the_proxy, line):
    words = [word.format(folder=tmp_path) for word in line.split()]
    with job(*words, "--address", server.address) as command:
        _, complaints = finish(command)
    assert (command.returncode, asked_of_the_proxy) == (0, []), complaints
