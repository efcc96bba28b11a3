"""Methods that give the figures behind `status` and `report`."""

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.analyze import analyze, list_cells
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.naming import name_common_values
from betabucket_server.service.registry import Registry
from betabucket_server.service.view import BanditView


@method("Analyze", Role.READ)
def analyze_bandit(registry: Registry, request: api.AnalyzeRequest) -> api.AnalyzeResponse:
    view = _view(registry, request.bandit)
    context = requests.contexts(request.context) if request.HasField("context") else None
    reply = analyze(view, context, request.busiest)
    reply.bandit.CopyFrom(replies.bandit(view.description))
    return reply


@method("ListCellFigures", Role.READ)
def list_cell_figures(
    registry: Registry, request: api.ListCellFiguresRequest
) -> api.ListCellFiguresResponse:
    return list_cells(_view(registry, request.bandit), request.page_token)


def _view(registry: Registry, name: str) -> BanditView:
    live = registry.get_fresh(name)
    name_common_values(live)
    return BanditView(live)
