"""Tests of what the release's own client tests leave out."""

import subprocess
import sys

import pytest

from betabucket import Hashed


@pytest.fixture
def feed(client):
    bandit = client.create_bandit("feed", ["good", "bad"])
    bandit.record(["x", "x"], ["good", "bad"], 1000, [500, 100])
    return bandit


def test_an_analysis_names_the_winner(feed):
    analysis = feed.analysis()
    assert [(each.bucket, each.status) for each in analysis.buckets] == [("x", "settled")]
    assert {each.arm: each.trials for each in analysis.arms} == {"good": 1000, "bad": 1000}
    assert len(analysis.to_pandas()) == 2


def test_a_context_is_decided_in_the_bucket_that_was_named(client):
    hashed = client.create_bandit("hashed", ["a"], Hashed(["size"], 1000))
    assert hashed.bucket_of({"size": 3}) == hashed.select({"size": 3}).bucket


def test_the_commands_that_call_a_server(server, feed, tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "betabucket_cli", *words, "--address", server.address]
        return subprocess.check_output(command, text=True)

    assert "feed" in run("status")
    assert "backed up 1 bandit" in run("backup", tmp_path / "backup")
