import csv

import pytest

from examples import mushroom, news_feed, upworthy


def test_all_22_features_classify_mushrooms_with_under_200_errors(client, public_data):
    mushrooms = mushroom.read_mushrooms(public_data / "mushroom.csv")
    assert (len(mushrooms), len(mushrooms[0])) == (8124, 1 + 22)
    assert mushroom.count_errors(client, mushrooms) < 200


def test_the_first_thousand_upworthy_tests_are_all_in_a_cohort(public_data):
    cohorts = upworthy.cohorts_of(upworthy.read_tests(public_data / "upworthy.csv")[:1000])
    assert sum(test.impressions for cohort in cohorts for test in cohort) == 13_731_212


def test_each_headline_test_gets_its_own_traffic_and_finds_its_own_winner(client, tmp_path):
    clicks_in_1017 = {"first": [300, 30], "last": [30, 300], "three": [30, 30, 300]}
    with (path := tmp_path / "tests.csv").open("w", newline="") as file:
        rows = [(name, 1017, each) for name, clicks in clicks_in_1017.items() for each in clicks]
        csv.writer(file).writerows([("test_id", "impressions", "clicks"), *rows])

    clicks = upworthy.replay(client, upworthy.read_tests(path), seed=1)

    bandit = client.bandit("upworthy")
    assert bandit.posteriors().successes.sum() == clicks
    for name, observed in clicks_in_1017.items():
        trials = bandit.posteriors(name).trials
        assert trials[: len(observed)].sum() == trials.sum() == 1017 * len(observed)
        assert trials[observed.index(300)] > 0.8 * trials.sum()


@pytest.mark.parametrize("example", [mushroom, upworthy])
def test_a_file_of_another_kind_is_refused(example, tmp_path, monkeypatch, capsys):
    (path := tmp_path / "other.csv").write_text("a,b\n1,2\n")
    monkeypatch.setattr("sys.argv", ["example", str(path)])
    with pytest.raises(SystemExit):
        example.main()
    assert "the file has no column" in capsys.readouterr().err


def test_the_news_feed_is_counted_exactly_through_a_kill(capsys):
    news_feed.main()
    printed = capsys.readouterr().out
    assert "kill -9" in printed
    assert "The counts are equal" in printed
    assert not any(f" 0 {word}" in printed for word in ("graduated", "duplicate", "late"))
