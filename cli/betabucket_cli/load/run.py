"""A whole run: make a scratch bandit, load it, audit it and remove it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from betabucket import BetabucketError, NotFoundError
from betabucket_cli.connection import Connection
from betabucket_cli.console import CommandError, err, out
from betabucket_cli.interrupts import INTERRUPTED, Interrupts, signals_to
from betabucket_cli.load import report
from betabucket_cli.load.audit import audit
from betabucket_cli.load.plan import Plan
from betabucket_cli.load.workers import generate


def run(connection: Connection, plan: Plan, json: bool) -> int:
    """Return the exit status. One Ctrl-C ends the traffic early, and a second skips the audit."""
    patient = replace(connection, timeout=max(plan.patience, connection.timeout))
    with _scratch_bandit(connection, plan) as interrupts:
        with report.live_progress(plan) as show:
            measures = generate(connection, plan, show, lambda: interrupts.count > 0)
        with patient.client() as client, err.status("Reading the server's counts"):
            result = audit(client, plan.bandit, measures.tally)
        figures = report.figures(plan, measures, result)
        if json:
            out.print_json(data=figures)
        else:
            report.print_report(plan, figures)
    if interrupts.count and result.verdict != "failed":
        return INTERRUPTED
    return 0 if result.verdict == "passed" else 1


@contextmanager
def _scratch_bandit(connection: Connection, plan: Plan) -> Iterator[Interrupts]:
    arms = [f"arm-{number}" for number in range(plan.arms)]
    with connection.client() as client:
        # A wrong address or token fails here, while there is nothing to remove.
        client.create_bandit(plan.bandit, arms, plan.bucketing, validate_only=True)
        with signals_to(interrupts := Interrupts(raise_at=2)):
            try:
                client.create_bandit(plan.bandit, arms, plan.bucketing)
                yield interrupts
            finally:
                interrupts.hold()
                try:
                    with suppress(NotFoundError):
                        client.delete_bandit(plan.bandit)
                except BetabucketError as error:
                    message = f"could not remove the scratch bandit {plan.bandit}: {error}"
                    raise CommandError(message) from error
