from importlib.metadata import version

from typer.testing import CliRunner

from betabucket_cli.main import app


def test_the_version_is_the_installed_one():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"betabucket {version('betabucket')}\n"
