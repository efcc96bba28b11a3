"""A news feed in which everything goes wrong, and the counts still come out exact.

    python examples/news_feed.py

Stories arrive all the time and graduate from the pool. Only clicks are reported, and they come
delayed, repeated and out of order. Halfway through, the server gets kill -9. At the end its counts
are compared with the simulation's own tally, and any difference is a non-zero exit.
"""

import heapq
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from betabucket import Bandit, Client, Prior, Segments, UpdateStatus
from betabucket_cli.serving.server_process import ServerProcess, temporary_server

SEGMENTS = ["new", "returning", "subscriber"]
STEPS = 100
STEP_SECONDS = 0.02
READERS_IN_A_STEP = 300
PATIENCE = 120  # seconds; the client retries through the restart

WINDOW = 1.0  # seconds here, and half an hour in a real feed
SURELY_CLOSED = WINDOW + 1.1  # a window may stay open for a second longer than its length
LONGEST_LAG = 1.5  # of the queue that carries the clicks, so that many arrive after their window


class Click(NamedTuple):
    arrives_at: float
    id: str
    occurred_at: float


class Newsroom:
    """The world around the bandit. It keeps its own tally, and never reads the server's."""

    def __init__(self, feed: Bandit) -> None:
        self.feed = feed
        self.rng = random.Random(1)
        self.stories: list[str] = []
        self.click_rates: dict[tuple[str, str], float] = {}
        self.queue: list[Click] = []
        self.shown: Counter[tuple[str, str]] = Counter()
        self.clicked: Counter[tuple[str, str]] = Counter()
        self.statuses: Counter[UpdateStatus] = Counter()

    def publish(self) -> None:
        story = f"story-{len(self.stories)}"
        self.stories.append(story)
        for segment in SEGMENTS:
            self.click_rates[segment, story] = self.rng.uniform(0.01, 0.05)
        self.feed.add_arms([story])

    def serve_readers(self) -> None:
        segments = self.rng.choices(SEGMENTS, k=READERS_IN_A_STEP)
        asked_at = time.time()
        batch = self.feed.select_batch(segments)
        answered_at = time.time()
        for segment, story, id in zip(segments, batch.arms, batch.ids, strict=True):
            if story is None or id is None:  # the pool is empty, or the store is down
                continue
            self.shown[segment, story] += 1
            if self.rng.random() >= self.click_rates[segment, story]:
                continue
            # The decision was made somewhere between asking and the answer. Timing each click from
            # the safe end keeps it on its own side of the window, however slow the call was.
            if self.rng.random() < 0.9:
                self.clicked[segment, story] += 1
                self.click(id, asked_at + self.rng.uniform(0, 0.9 * WINDOW))
            else:
                self.click(id, answered_at + SURELY_CLOSED)

    def click(self, id: str, occurred_at: float) -> None:
        for _ in range(self.rng.choice([1, 1, 1, 2, 3])):
            arrives_at = occurred_at + self.rng.uniform(0, LONGEST_LAG)
            heapq.heappush(self.queue, Click(arrives_at, id, occurred_at))

    def deliver_clicks(self) -> None:
        due = []
        while self.queue and self.queue[0].arrives_at <= time.time():
            due.append(heapq.heappop(self.queue))
        ids, times = [click.id for click in due], [click.occurred_at for click in due]
        self.statuses += self.feed.update_batch(ids, 1, occurred_at=times).counts

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self.publish()
            self.serve_readers()
            self.deliver_clicks()
            time.sleep(STEP_SECONDS)

    def wind_down(self) -> None:
        """Let the last clicks arrive and the last windows close."""
        give_up_at = time.monotonic() + PATIENCE
        while self.queue or (
            self.feed.posteriors().pending.any() and time.monotonic() < give_up_at
        ):
            self.deliver_clicks()
            time.sleep(STEP_SECONDS)


def crash(server: ServerProcess) -> None:
    print("kill -9, and a restart", flush=True)
    server.kill()
    server.start()


def simulate(server: ServerProcess, client: Client) -> Newsroom:
    feed = client.create_bandit(
        "news",
        buckets=Segments(SEGMENTS),
        prior=Prior.from_mean(0.03, strength=50),
        attribution_window=WINDOW,
        half_life=60,
        max_arm_share=0.2,
        graduate_after=300,
    )
    newsroom = Newsroom(feed)
    for _ in range(10):
        newsroom.publish()
    newsroom.run(STEPS // 2)
    with ThreadPoolExecutor() as beside:  # traffic goes on, so the kill can land in mid-call
        crashed = beside.submit(crash, server)
        newsroom.run(STEPS // 2)
        crashed.result()
    newsroom.wind_down()
    return newsroom


def main() -> None:
    with temporary_server() as server, Client(server.address, timeout=PATIENCE) as client:
        newsroom = simulate(server, client)
        cells = newsroom.feed.posteriors()
        graduated = sum(arm.state == "graduated" for arm in newsroom.feed.arms())

    trials = Counter({(cell.bucket, cell.arm): cell.trials for cell in cells})
    successes = Counter({(cell.bucket, cell.arm): cell.successes for cell in cells})
    reports = ", ".join(f"{newsroom.statuses[status]:,} {status}" for status in UpdateStatus)
    print(f"{len(newsroom.stories)} stories, of which {graduated} graduated")
    print(f"click reports: {reports}")
    print(f"simulation: {newsroom.shown.total():,} shown, {newsroom.clicked.total():,} clicked")
    print(f"server:     {trials.total():,} shown, {successes.total():,.0f} clicked")
    if (trials, successes) != (newsroom.shown, newsroom.clicked):
        sys.exit("The counts differ.")
    print(f"The counts are equal in all {len(cells)} cells.")


if __name__ == "__main__":
    main()
