from betabucket import Hashed
from betabucket_cli.importing import long_rows, totals


def test_a_context_longer_than_duckdb_reads_is_imported(run, save, client, counts):
    feed, text = client.create_bandit("feed", ["a"], Hashed(["text"], 10**6)), "x" * 2_500_000
    run("import", "feed", save(f"text,arm,reward\n{text},a,1\n{text},a,0\n"))
    assert counts() == {(feed.bucket_of({"text": text}), "a"): (2, 1)}


def test_long_rows_have_the_totals_and_order_of_short_ones(run, save, client, counts, monkeypatch):
    """Bandits know an import by those, so a file must count once whichever way it is added up."""
    client.create_bandit("feed", ["a", "b"], Hashed(["text"], 10**6))
    texts = ["é", "z", "a b", "a", "a\t", "😀", "\uffee", "Z"]
    rows = [f"{texts[n % 8]},{'ab'[n % 3 % 2]},0.1,{10**9 + n % 5 * 3600}\n" for n in range(200)]
    command = "import", "feed", save("text,arm,reward,at\n" + "".join(rows)), "--time", "at"
    with monkeypatch.context() as patch:
        patch.setattr(totals, "LONG_CONTEXT", 0)
        patch.setattr(long_rows, "_RUN_BYTES", 500)
        run(*command)
    assert "Already imported" in run(*command).out
    assert sum(trials for trials, _ in counts().values()) == 200
