"""Methods that give the figures behind `status` and `report`."""

from collections.abc import Iterable
from typing import Any

from msgspec import to_builtins

from betabucket.v1 import analysis_service_pb2 as api
from betabucket_server.analysis.analyze import analyze, list_cells
from betabucket_server.analysis.comparison import CellTable
from betabucket_server.analysis.throttle import give_way, slices
from betabucket_server.rpc.messages import replies, requests
from betabucket_server.rpc.methods.table import Role, method
from betabucket_server.service.registry import Registry
from betabucket_server.service.view import BanditView


@method("Analyze", Role.READ)
def analyze_bandit(registry: Registry, request: api.AnalyzeRequest) -> api.AnalyzeResponse:
    view = BanditView(registry.get_fresh(request.bandit))
    context = requests.contexts(request.context) if request.HasField("context") else None
    analysis = analyze(view, context, request.busiest)
    reply = api.AnalyzeResponse(
        bandit=replies.bandit(view.description),
        summary=to_builtins(analysis.summary),
        findings=to_builtins(analysis.findings),
        complete=analysis.complete,
        timeline=to_builtins(analysis.timeline),
    )
    _write_rows(reply.arms, analysis.arms)
    _write_rows(reply.buckets, analysis.buckets)
    _write_cells(reply.cells, analysis.cells)
    return reply


@method("ListCellFigures", Role.READ)
def list_cell_figures(
    registry: Registry, request: api.ListCellFiguresRequest
) -> api.ListCellFiguresResponse:
    tables, token = list_cells(BanditView(registry.get_fresh(request.bandit)), request.page_token)
    reply = api.ListCellFiguresResponse(next_page_token=token)
    _write_cells(reply.cells, tables)
    return reply


def _write_rows(field: Any, rows: list[Any]) -> None:
    for some in slices(rows, 8):
        for row in to_builtins(some):
            field.add(**row)


def _write_cells(message: api.CellFigures, tables: Iterable[CellTable]) -> None:
    for table in tables:
        if table.segments is None:
            message.hash_buckets.extend(table.keys.tolist())
        else:
            message.segments.extend(table.segments)
        message.lengths.extend(table.lengths.tolist())
        message.arms.extend(table.arms)
        for name, column in table.columns.items():
            getattr(message, name).extend(column.tolist())
            give_way()
