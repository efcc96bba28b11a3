"""A shop that chooses an offer by revenue, with returning visitors, second orders and refunds.

    python examples/shop.py

The starter kit sells three times as often as the bundle, which earns twice as much. Each visitor
keeps the offer that they first saw. At the end the server's figures are compared with the shop's
own books, and any difference is a non-zero exit.
"""

import math
import random
import sys
from collections import Counter, defaultdict
from datetime import timedelta

from betabucket import Bandit, Client
from betabucket_cli.serving.server_process import temporary_server

OFFERS = {"starter": (0.06, 150), "bundle": (0.02, 900)}  # the chance of an order, and its mean
DAYS = 60
VISITS_IN_A_DAY = 600
RETURNING, REFUNDED = 0.3, 0.05  # shares of visits, and of orders


class Shop:
    """It keeps its own books, and never reads the server's."""

    def __init__(self, offers: Bandit) -> None:
        self.offers, self.rng = offers, random.Random(1)
        self.visitors: list[str] = []
        self.offers_seen: dict[str, set[str | None]] = defaultdict(set)
        self.totals: dict[str | None, float] = defaultdict(float)  # by decision
        self.revenue: dict[str | None, float] = defaultdict(float)  # by offer
        self.events: Counter[str] = Counter()

    def next_visitor(self) -> str:
        if self.visitors and self.rng.random() < RETURNING:
            self.events["returns"] += 1
            return self.rng.choice(self.visitors)
        self.visitors.append(f"visitor-{len(self.visitors)}")
        return self.visitors[-1]

    def open_for_a_day(self) -> None:
        visitors = [self.next_visitor() for _ in range(VISITS_IN_A_DAY)]
        shown = self.offers.select_batch([None] * len(visitors), units=visitors)
        self.offers.update_batch(shown.ids, 0)  # For one who has been here, this changes nothing.
        orders = []
        for visitor, decision in zip(visitors, shown, strict=True):
            self.offers_seen[visitor].add(decision.arm)
            chance, mean = OFFERS[str(decision.arm)]
            if self.rng.random() < chance:
                amount = round(mean * self.rng.lognormvariate(-0.125, 0.5), 2)
                self.events["second orders"] += decision.id in self.totals
                orders.append((decision.id, decision.arm, amount))
        refunds = [(id, arm, -amount) for id, arm, amount in orders if self.rng.random() < REFUNDED]
        self.events["refunds"] += len(refunds)
        self.book(orders)
        self.book(refunds)

    def book(self, payments: list[tuple[str | None, str | None, float]]) -> None:
        """Report each decision's total so far, and not the payment: a retry then does no harm."""
        for id, offer, amount in payments:
            self.totals[id] = round(self.totals[id] + amount, 2)
            self.revenue[offer] += amount
        ids = list(dict.fromkeys(id for id, _, _ in payments))
        self.offers.update_batch(ids, 1, values=[self.totals[id] for id in ids])

    def turn_away_a_crawler(self) -> None:
        """It has a new cookie for every request, and is found out afterwards."""
        cookies = [f"crawler-{number}" for number in range(1000)]
        crawled = self.offers.select_batch([None] * len(cookies), units=cookies)
        self.offers.update_batch(crawled.ids, 0)
        self.offers.retract(crawled.ids)


def run(client: Client) -> None:
    offers = client.create_bandit("shop", list(OFFERS), goal="value", sticky_for=timedelta(days=90))
    shop = Shop(offers)
    for day in range(DAYS):
        shop.open_for_a_day()
        if day == DAYS // 2:
            shop.turn_away_a_crawler()

    print(", ".join(f"{count:,} {event}" for event, count in sorted(shop.events.items())))
    if any(len(seen) > 1 for seen in shop.offers_seen.values()):
        sys.exit("A visitor saw two offers.")
    people = Counter(offer for (offer,) in shop.offers_seen.values())
    cells = offers.posteriors()
    for cell, revenue in zip(cells, cells.values, strict=True):
        print(f"{cell.arm}: {cell.trials:,.0f} people, who paid {revenue:,.2f}")
        if cell.trials != people[cell.arm] or not math.isclose(revenue, shop.revenue[cell.arm]):
            sys.exit("That differs from the shop's books.")
    print(f"The books agree, and {people['bundle'] / people.total():.0%} saw the bundle.")


def main() -> None:
    with temporary_server() as server, Client(server.address, timeout=120) as client:
        run(client)


if __name__ == "__main__":
    main()
