"""Methods for callers that keep decisions in stock."""

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.columns import check_rows
from betabucket_server.service.deciding import prefetching
from betabucket_server.service.registry import Registry


@method("Prefetch", Role.SERVE, lane="select")
def prefetch(registry: Registry, request: api.PrefetchRequest) -> api.PrefetchResponse:
    contexts = requests.contexts(request.contexts)
    fetched = prefetching.prefetch(
        registry.get(request.bandit),
        contexts,
        request.max_age,
        requests.name_lists(request, "candidates"),
        requests.name_lists(request, "exclude"),
        request.probabilities,
    )
    reply = api.PrefetchResponse(
        max_age=fetched.max_age,
        max_arm_share=fetched.max_arm_share,
        units_matter=fetched.units_matter,
        rewards_wait=fetched.rewards_wait,
    )
    if fetched.served is not None:
        replies.write_decisions(reply.decisions, fetched.served, contexts)
    return reply


@method("ReportServed", Role.SERVE, lane="update", sizes={"ids": check_rows})
def report_served(registry: Registry, request: api.ReportServedRequest) -> api.ReportServedResponse:
    prefetching.report_served(registry.get(request.bandit), request.ids[:], request.over_cap_count)
    return api.ReportServedResponse()
