"""Methods that give the figures behind `status` and `report`."""

from collections.abc import Iterator
from contextlib import contextmanager

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.analyze import analyze, list_cells
from betabucket_server.analysis.throttle import give_way, memory_for
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.registry import Registry
from betabucket_server.service.views.range_view import RangeView
from betabucket_server.service.views.view import BanditView, Gauges

_ENDS = "since", "until"


@method("Analyze", Role.READ, lane="analysis")
def analyze_bandit(registry: Registry, request: api.AnalyzeRequest) -> api.AnalyzeResponse:
    since, until = (getattr(request, end) if request.HasField(end) else None for end in _ENDS)
    with _view(registry, request.bandit, since, until) as view:
        context = requests.contexts(request.context) if request.HasField("context") else None
        reply = analyze(view, context, request.busiest, request.extended)
    reply.bandit.CopyFrom(replies.bandit(view.description))
    return reply


@method("ListCellFigures", Role.READ, lane="analysis")
def list_cell_figures(
    registry: Registry, request: api.ListCellFiguresRequest
) -> api.ListCellFiguresResponse:
    with _view(registry, request.bandit) as view:
        return list_cells(view, request.page_token)


@contextmanager
def _view(
    registry: Registry, name: str, since: float | None = None, until: float | None = None
) -> Iterator[BanditView]:
    live = registry.get_fresh(name)
    registry.namer.name_common_values(live)
    with memory_for(Gauges(live).state_bytes):
        is_whole = since is None and until is None
        yield BanditView(live) if is_whole else RangeView(live, since, until, give_way)
