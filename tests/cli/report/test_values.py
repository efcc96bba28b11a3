"""Under the goal of value, status and the report speak in value."""

import json

import numpy as np
import pytest

from tests.cli.browsers import texts


@pytest.fixture
def shop(server, client):
    """The dear arm converts a third as often, and earns twice as much."""
    bandit = client.create_bandit("shop", ["cheap", "dear"], goal="value", exploration_ratio=0.5)
    rows = ["new", "new", "old", "old"], ["cheap", "dear"] * 2, 50_000, [3000, 1000] * 2
    bandit.record(*rows, values=[450_000, 900_000] * 2)
    batch = bandit.select_batch(["new"] * 2000)
    bought = np.random.default_rng(0).random(2000) < 0.1
    bandit.update_batch(batch.ids, bought, values=bought * np.where(batch.explored, 180, 60))
    return bandit


def test_status_gives_values(run, shop):
    said = " ".join(run("status", "shop", "--segment", "old").out.split())
    assert "“dear” wins" in said
    assert "dear 50,000 2.0% 900 18.02" in said
    assert "cheap 50,000 6.0% 150 9.00" in said
    assert "more value than control" in " ".join(run("status", "shop").out.split())
    cells = json.loads(run("status", "shop", "--segment", "old", "--json").out)["cells"]
    assert [cell["total_value"] for cell in cells] == [900_000, 450_000]


def test_the_report_gives_values(shop, report, view):
    page = view(report("shop"))
    assert "Adjusted value" in " ".join(texts(page, "#arm-table thead th"))
    assert "Control value" in " ".join(texts(page, "#lift-table thead th"))
    assert {"18.00", "9.00"} <= {each.lstrip("★") for each in texts(page, "#heat-map td")}
    assert page.locator("#values").count() == page.locator("#curves").count() == 1
    assert "NaN" not in page.content()
