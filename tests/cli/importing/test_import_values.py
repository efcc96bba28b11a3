"""Values in files: of history, of decisions by id, and out and in again."""

import pytest

from betabucket import Features

ORDERS = """segment,arm,reward,revenue
{0},a,1,19.99
{0},a,1,"1,080.01"
{0},a,1,
{0},a,0,0
{0},b,0,
"""


def sums(bandit):
    cells = bandit.posteriors()
    columns = cells.successes, cells.valued, cells.values, cells.value_squares.round(2)
    return dict(zip(cells.arms, zip(*columns, strict=True), strict=True))


@pytest.mark.parametrize("buckets", [{}, {"buckets": Features(["segment"])}])
@pytest.mark.parametrize("segment", ["new", '""' * 200], ids=["short", "long"])
def test_values_are_imported_once_and_can_be_taken_back(run, client, tmp_path, buckets, segment):
    shop = client.create_bandit("shop", ["a", "b"], goal="value", **buckets)
    (tmp_path / "orders.csv").write_text(ORDERS.format(f'"{segment}"'))
    for _ in range(2):
        run("import", "shop", "orders.csv", "--value", "revenue")
    assert sums(shop) == {"a": (3, 2, 1100, 1_166_821.2), "b": (0, 0, 0, 0)}
    run("import", "shop", "orders.csv", "--value", "revenue", "--undo")
    assert not shop.posteriors().values.any()


def test_an_export_imports_to_the_same_values(run, client):
    shop, copy = (client.create_bandit(name, ["a", "b"]) for name in ("shop", "copy"))
    shop.record([None] * 4, ["a", "a", "a", "b"], 1, 1, values=[0.25, 7e9, None, None])
    run("export", "shop", "--output", "cells.csv")
    run("import", "copy", "cells.csv")
    assert sums(copy) == sums(shop)
    assert sums(copy)["a"][:3] == (3, 2, 7e9 + 0.25)


def test_totals_by_id_stand_by_their_times(run, client, tmp_path):
    shop = client.create_bandit("shop", ["a"], goal="value")
    id = shop.select().id
    rows = f"id,reward,total,at\n{id},1,40,1700000020\n{id},1,90,1700000010\n"
    (tmp_path / "orders.csv").write_text(rows)
    run("import", "shop", "orders.csv", "--id", "id", "--value", "total", "--time", "at")
    assert shop.posteriors().values.tolist() == [40]


@pytest.mark.parametrize(
    ("row", "words"),
    [("1,-20", "give what is left"), ("1,$20", "no currency"), ("0,20", "needs a reward")],
)
def test_a_bad_value_is_refused_by_its_line(run, client, tmp_path, row, words):
    shop = client.create_bandit("shop", ["a"])
    (tmp_path / "orders.csv").write_text(f"arm,reward,revenue\na,1,5\na,{row}\n")
    said = run("import", "shop", "orders.csv", "--value", "revenue", status=1).err
    assert words in said
    assert "line 3" in said
    assert not len(shop.posteriors())
