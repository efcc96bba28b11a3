"""Logs to evaluate: as arrays, as a server writes them, and as a file."""

from pathlib import Path

import duckdb
import numpy as np

CONTEXTS, ARMS = 50, 10


def simulated_log(rows: int, seed: int = 16) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Its columns, and by context and arm, a policy's chances and a rough model of the rewards."""
    random = np.random.RandomState(seed)  # whose stream NumPy never changes
    rates = random.uniform(0.02, 0.3, (CONTEXTS, ARMS))
    logger, policy = random.dirichlet([4] * ARMS, CONTEXTS), random.dirichlet([1] * ARMS, CONTEXTS)
    model = rates * random.uniform(0.7, 1.3, rates.shape)
    context = random.randint(CONTEXTS, size=rows)
    arm = (random.random_sample((rows, 1)) > logger.cumsum(axis=1)[context, :-1]).sum(axis=1)
    columns = {
        "context": context,
        "arm": arm,
        "probability": logger[context, arm],
        "reward": (random.random_sample(rows) < rates[context, arm]).astype(float),
        "chance": policy[context, arm],
        "predicted": model[context, arm],
        "policy_predicted": (policy * model).sum(axis=1)[context],
    }
    return columns, {"policy": policy, "model": model}


def write_server_log(folder: Path, rows: int, files: int = 100) -> None:
    """Uniform choices among 20 arms in 1,024 buckets. Every decision is updated."""
    tables = {
        "decisions": """(hash(i) % 20)::VARCHAR AS arm, 1 / 20 AS probability,
            'bandit' AS source, NULL::INT AS position, NULL::VARCHAR AS segment,
            i % 1024 AS hash_bucket, MAP {'user': (i % 1024)::VARCHAR} AS features,
            NULL::MAP(VARCHAR, DOUBLE) AS numbers, NULL::VARCHAR[] AS candidates,
            NULL::VARCHAR[] AS excluded, 20 AS eligible, 1::DOUBLE AS exploration_ratio,
            false AS silence_fails, NULL::TIMESTAMPTZ AS window_ends_at,
            md5((i // 100)::VARCHAR) AS request_id, (i % 100)::INT AS request_row""",
        "outcomes": """i AS sequence, (hash(-1 - i) % 20 = 0)::DOUBLE AS reward,
            NULL::DOUBLE AS value, false AS retracted""",
    }
    for table, columns in tables.items():
        (day := folder / table / "bandit=feed" / "day=2026-01-01").mkdir(parents=True)
        for file in range(files):
            duckdb.sql(
                f"""SELECT left(sha256(i::VARCHAR), 40) AS id,
                    to_timestamp(1767225600 + i / 1000) AS time, {columns}
                FROM range({file * rows // files}, {(file + 1) * rows // files}) AS numbers(i)"""
            ).write_parquet(str(day / f"{file}.parquet"))


def write_csv(path: Path, rows: int) -> None:
    """The same decisions, as anyone's file."""
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(
        f"""SELECT left(sha256(i::VARCHAR), 40) AS id, hash(i) % 20 AS arm,
            1 / 20 AS probability, (hash(-1 - i) % 20 = 0)::INT AS reward
        FROM range({rows}) AS numbers(i)"""
    ).write_csv(str(path))
