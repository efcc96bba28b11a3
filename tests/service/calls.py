"""Short ways to say what the service's tests say often."""

from collections import Counter

import grpc

from betabucket.v1 import bandit_service_pb2 as api
from betabucket.v1 import types_pb2 as wire
from betabucket.v1.bandit_service_pb2_grpc import BanditServiceStub


def call(server, method, **fields):
    """Make one call as a program in another language would, with no client to check it first."""
    request = getattr(api, f"{method}Request")(**fields)
    # Its own pool, so that it inherits no connection that a restart broke.
    with grpc.insecure_channel(server.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        return getattr(BanditServiceStub(channel), method)(request, timeout=30)


def select_as(server, bandit, request_id, segments, **fields):
    contexts = wire.Contexts(segments=segments)
    fields |= {"bandit": bandit.name, "contexts": contexts, "request_id": request_id}
    return call(server, "SelectBatch", **fields).decisions


def withdraw(server, bandit, request_id, rows=()):
    withdrawals = [api.Withdrawal(request_id=request_id, rows=rows)]
    call(server, "Withdraw", bandit=bandit.name, withdrawals=withdrawals)


def cell(bandit, arm="a", context="default"):
    return next(row for row in bandit.posteriors(context) if row.arm == arm)


def shapes(bandit, arm="a", context="default"):
    row = cell(bandit, arm, context)
    return row.alpha, row.beta


def rates_in(bandit, context):
    """In the order of arms' names. Unlike `posteriors`, these are not raised to explore."""
    return [cell.rate for cell in sorted(bandit.analysis(context).cells, key=lambda cell: cell.arm)]


def counts(bandit, arm="a", context="default"):
    row = cell(bandit, arm, context)
    return row.trials, row.successes, row.pending


def arms_by_name(bandit):
    return {arm.name: arm for arm in bandit.arms()}


def states(bandit):
    return {arm.name: arm.state for arm in bandit.arms()}


def served(bandit, rows, context=None, **options):
    return Counter(bandit.select_batch([context] * rows, **options).arms)


def pin(bandit, rates, context=None):
    """Give arms so much evidence that each draws its rate, to about a millionth."""
    successes = [rate * 1e12 for rate in rates.values()]
    bandit.record([context] * len(rates), list(rates), 1e12, successes)
