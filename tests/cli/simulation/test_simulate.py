import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from betabucket_cli.console import CommandError
from betabucket_cli.main import app
from betabucket_cli.simulation.world_file import read_world

WORLDS = Path(__file__).parents[3] / "examples" / "worlds"
OPPOSITES = """
decisions = 4000
batch = 50
[segments.north]
rates = [0.1, 0.5]
features = { climate = "cold" }
[segments.south]
rates = [0.5, 0.1]
features = { climate = "warm" }
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_world(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("world.toml").write_text(OPPOSITES)


def simulate(options):
    result = CliRunner().invoke(app, ["simulate", *options.split()], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def regrets(options):
    results = json.loads(simulate(f"{options} --json"))["results"]
    return {result["policy"]: result["regret"] for result in results}


def thompson(options):
    return regrets(f"{options} --policy thompson")["thompson"]


def declare(text):
    Path("bandit.toml").write_text(f"[bandits.feed]\n{text}")
    return "--bandit bandit.toml"


def test_five_arms_give_the_known_regrets():
    policies = "--policy thompson --policy ucb1 --policy epsilon-greedy --policy even-split"
    known = {"thompson": 47.5, "ucb1": 229, "epsilon-greedy": 251, "even-split": 2000}
    found = regrets(f"--rates 0.1,0.2,0.3,0.4,0.5 --runs 400 {policies}")
    assert found == pytest.approx(known, rel=0.1)


def test_buckets_beat_one_bucket_where_tastes_differ():
    found = regrets("world.toml --runs 4")
    assert len(found) == 7
    assert found["thompson-one-bucket"] == pytest.approx(800, rel=0.05)
    assert found["explore-then-commit"] == pytest.approx(80, rel=0.1)
    assert max(found["thompson"], found["thompson-learned"]) < 40


def test_the_seed_settles_the_figures():
    first, again, other = (simulate(f"world.toml --runs 2 --seed {seed}") for seed in (1, 1, 2))
    assert first == again != other
    assert re.search(r"^thompson +[\d.]+ +[\d.]+ to [\d.]+ +[\d.]+%", first, re.MULTILINE)


def test_one_run_has_no_interval():
    summary = json.loads(simulate("world.toml --runs 1 --sweep buckets=1,64 --json"))
    assert [result["interval"] for result in summary["results"]] == [None, None]


def test_nothing_is_learned_before_the_delay_is_over():
    assert thompson("world.toml --delay 2000") == pytest.approx(400, rel=0.1)


def test_the_bandits_settings_come_from_its_declaration():
    assert thompson(f"world.toml {declare('max_arm_share = 0.5')} --buckets 1") > 700
    assert thompson(f"world.toml {declare('exploration_ratio = 0.5')}") == pytest.approx(410, 0.1)
    assert thompson(f"world.toml {declare('attribution_window = 1000')}") == pytest.approx(220, 0.1)
    assert thompson(f"world.toml {declare('graduate_after = 100')}") == pytest.approx(800, 0.05)
    hashed = declare('buckets = { features = ["climate"], count = 64 }')
    assert thompson(f"world.toml {hashed}") < 40


def test_a_sweep_names_the_best_value_and_its_equals():
    assert "buckets=64 did best." in simulate("world.toml --sweep buckets=1,64")
    verdict = json.loads(simulate("world.toml --sweep prior-strength=2,2.0,1e5 --json"))["sweep"]
    assert verdict == {"setting": "prior_strength", "best": "2", "as_good": ["2.0"]}


def test_decay_wins_where_rates_drift():
    Path("drift.toml").write_text("rates = [0.1, 0.2, 0.6]\nbatch = 50\ndrift = { every = 2500 }")
    found = regrets("drift.toml --sweep half_life=5m,none")
    assert found["half_life=5m"] < 0.6 * found["half_life=none"]


def test_a_learned_prior_spares_a_pool_that_turns_over():
    pool = f"{WORLDS / 'turnover.toml'} --decisions 30000 --runs 2"
    assert thompson(f"{pool} --prior learned") < 0.7 * thompson(pool)


def test_a_table_pays_for_the_right_class():
    Path("pets.csv").write_text("pet,sound\n" + "cat,meow\ndog,woof\ncow,moo\n" * 300)
    found = regrets("--table pets.csv --label pet --features sound --batch 10 --runs 4")
    assert found["even-split"] == pytest.approx(600, rel=0.05)
    assert found["thompson"] < 30


def test_features_beat_hashing_and_one_bucket_in_their_example():
    policies = "--policy thompson-features --policy thompson --policy thompson-one-bucket"
    found = regrets(
        f"{WORLDS / 'many-features.toml'} --decisions 20000 --runs 2 --buckets 64 {policies}"
    )
    assert found.pop("thompson-features") < 0.7 * min(found.values())


def test_a_tables_numbers_are_left_raw():
    rows = [f"{'cat' if n < 500 else 'dog'};{n // 100},{n % 100:02};{n % 3}\n" for n in range(1000)]
    Path("pets.csv").write_text("pet;weight;colour\n" + "".join(rows) + "cat;;0\n")
    table = "--table pets.csv --label pet --batch 20 --runs 2"
    found = regrets(f"{table} --numbers weight")
    assert found["thompson-features"] < 0.4 * found["thompson"]
    declared = declare('buckets = { names = ["colour"], numbers = ["weight"] }')
    as_declared = regrets(f"{table} {declared}")
    assert as_declared["thompson"] == found["thompson-features"]
    assert "thompson-features" not in as_declared
    Path("pets.csv").write_text("pet,weight\ncat,1\ndog,heavy\n")
    with pytest.raises(CommandError, match="line 3, column 'weight': 'heavy' is not a number"):
        simulate(f"{table} --numbers weight")


def test_a_declared_bandit_with_features_keeps_its_settings():
    Path("world.toml").write_text(OPPOSITES.replace('"cold"', "-3.5").replace('"warm"', "25"))
    buckets = 'buckets = { numbers = ["climate"] }\n'
    assert thompson(f"world.toml --runs 2 {declare(buckets)}") < 100
    halved = declare(buckets + "exploration_ratio = 0.5")
    assert thompson(f"world.toml --runs 2 {halved}") == pytest.approx(420, rel=0.2)


def test_the_plot_stands_alone():
    simulate("world.toml --runs 2 --policy ucb1 --plot curves.html")
    page = Path("curves.html").read_text(encoding="utf-8")
    assert '"name":"ucb1"' in page
    assert not re.search(r"<script[^>]* src=", page)


@pytest.mark.parametrize("path", sorted(WORLDS.glob("*.toml")), ids=lambda path: path.stem)
def test_the_example_worlds_can_be_read(path):
    assert read_world(path).arms > 1


def test_help_does_not_load_the_model():
    check = "import sys, betabucket_cli.commands.simulate; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("", "give one world"),
        ("world.toml --rates 0.1", "give one world"),
        ("--rates 0.1,5", "'5' is not a rate"),
        ("--rates 0.1,nan", "'nan' is not a rate"),
        ("--table pets.csv", "needs a --label"),
        ("world.toml --prior 0,1", "out of range"),
        ("world.toml --prior flat", "'flat' is not a prior"),
        ("world.toml --sweep halflife=1,2", "did you mean 'half_life'"),
        ("world.toml --sweep buckets=1,x", "'x' is not a value for buckets"),
        ("world.toml --sweep max_arm_share=0.5,2", "max_arm_share: 2.0 is out of range"),
        ("world.toml --prior learned --sweep prior_strength=1,2", "sets its own strength"),
        ("world.toml --plot curves.png", "name it curves.html"),
        ("world.toml --runs 100000000", "too much to hold"),
    ],
)
def test_a_bad_option_is_named(options, complaint):
    with pytest.raises(CommandError, match=complaint):
        simulate(options)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("rates = [0.1]\ndecisons = 5", "line 2.*did you mean 'decisions'"),
        ("rates = [0.1, 5]", "5 is not a rate"),
        ("rates = [0.1]\nbatch = 0", "batch: 0 is out of range"),
        ("rates = [0.1]\nturnover = nan", "turnover: nan is out of range"),
        ("batch = 5", "just one of"),
        ("[logit_rates]\ntypical = 0.1", "arms: this is missing"),
        ("[logit_rates]\narms = 2\ntypical = 0.1\nfeatures.age.low = 1", "high: this is missing"),
        ("[segments]\na.rates = [0.1]\nb.rates = [0.1, 0.2]", "2 rates here, but 1"),
    ],
)
def test_a_fault_in_a_world_is_located(text, complaint):
    Path("world.toml").write_text(text)
    with pytest.raises(CommandError, match=complaint):
        simulate("world.toml")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("max_arm_share = 3", "line 2.*out of range"),
        ('buckets = { features = ["age"], count = 8 }', "hashes 'age', which is no feature"),
        ('buckets = { segments = ["north"] }', "'south' is not declared"),
        ('buckets = { names = ["age"] }', "learns from 'age', which is no feature"),
        ('buckets = { numbers = ["climate"] }', "'climate' is a number to the bandit"),
        ('buckets.names = ["climate"]\nprior = { alpha = 2, beta = 9 }', "line 3.*always learned"),
        ("[bandits.other]", "choose one with --name"),
    ],
)
def test_a_bandit_that_does_not_fit_is_refused(text, complaint):
    with pytest.raises(CommandError, match=complaint):
        simulate(f"world.toml {declare(text)}")
