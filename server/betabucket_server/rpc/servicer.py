"""BanditService. Each method reads a request, calls the service once, and writes the reply."""

from bisect import bisect_right

import numpy as np

from betabucket.v1 import bandit_service_pb2 as api
from betabucket_server.model import limits
from betabucket_server.model.arrays.types import NO_INTS
from betabucket_server.model.errors import Invalid, quoted
from betabucket_server.rpc import replies, requests
from betabucket_server.rpc.packing import put_integers
from betabucket_server.rpc.roles import Denied
from betabucket_server.service import managing, reading, reranking, selecting, updating
from betabucket_server.service.columns import NameLists, check_rows
from betabucket_server.service.registry import Registry

NAMES_PER_PAGE = 1000


class BanditServicer:
    """A method takes only the request, and raises to refuse it: see `handlers`."""

    descriptor = api.DESCRIPTOR.services_by_name["BanditService"]

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._live = registry.get
        self._fresh = registry.get_fresh

    def CreateBandit(self, request: api.CreateBanditRequest) -> api.CreateBanditResponse:
        state = self._registry.create(
            request.bandit,
            requests.names("arms", request.arms),
            requests.buckets(request.buckets),
            requests.settings(request.settings),
            request.validate_only,
        )
        return api.CreateBanditResponse(bandit=replies.bandit(request.bandit, state))

    def confirm_bandit(self, request: api.CreateBanditRequest) -> api.CreateBanditResponse:
        """CreateBandit, for a caller who may change nothing."""
        if (live := self._registry.fresh(request.bandit)) is None:
            raise Denied(f"there is no {quoted(request.bandit)}; creating it needs the admin role")
        request.validate_only = True
        reply = self.CreateBandit(request)
        with live.lock:
            missing = live.bandit.arms.missing(list(request.arms))
        if missing:
            lack = f"{live.name} has no arm {quoted(missing[0])}"
            raise Denied(f"{lack}; adding it needs the admin role")
        return reply

    def GetBandit(self, request: api.GetBanditRequest) -> api.GetBanditResponse:
        live = self._fresh(request.bandit)
        return api.GetBanditResponse(bandit=replies.bandit(live.name, live.bandit))

    def ListBandits(self, request: api.ListBanditsRequest) -> api.ListBanditsResponse:
        names = self._registry.names()
        rest = names[bisect_right(names, request.page_token) :]
        page = rest[: reading.page_size(request.page_size, NAMES_PER_PAGE)]
        token = page[-1] if len(page) < len(rest) else ""
        return api.ListBanditsResponse(names=page, next_page_token=token)

    def ConfigureBandit(self, request: api.ConfigureBanditRequest) -> api.ConfigureBanditResponse:
        live = self._fresh(request.bandit)
        managing.configure(
            live,
            requests.column("fields", request.fields),
            requests.settings(request.settings),
            requests.settings(request.expected) if request.HasField("expected") else None,
            request.validate_only,
        )
        return api.ConfigureBanditResponse(bandit=replies.bandit(live.name, live.bandit))

    def DeleteBandit(self, request: api.DeleteBanditRequest) -> api.DeleteBanditResponse:
        self._registry.delete(request.bandit)
        return api.DeleteBanditResponse()

    def Select(self, request: api.SelectRequest) -> api.SelectResponse:
        served = selecting.select(
            self._live(request.bandit),
            requests.batch_of_one(request),
            requests.name_lists(request, "candidates"),
            requests.shared_list("exclude", request.exclude),
        )
        assert served is not None
        return replies.one_decision(served)

    def SelectBatch(self, request: api.SelectBatchRequest) -> api.SelectBatchResponse:
        batch = requests.batch(request)
        served = selecting.select(
            self._live(request.bandit),
            batch,
            requests.name_lists(request, "candidates"),
            requests.name_lists(request, "exclude"),
            request.top if request.HasField("top") else None,
        )
        reply = api.SelectBatchResponse()
        if served is not None:
            reply.withdrawable = served.withdrawable
            replies.write_decisions(reply.decisions, served, batch.contexts)
        return reply

    def RerankBatch(self, request: api.RerankBatchRequest) -> api.RerankBatchResponse:
        live, batch = self._live(request.bandit), requests.batch(request)
        items = requests.name_lists(request, "items") or NameLists("items", (), NO_INTS)
        if request.HasField("slot") and not (request.HasField("weight") or request.scores):
            reranked = reranking.fill_slot(live, batch, items, request.slot)
        elif request.HasField("weight") and not request.HasField("slot"):
            scores = np.array(request.scores, np.float64)
            reranked = reranking.rescore(live, batch, items, scores, request.weight)
        else:
            raise Invalid("slot", "give either a slot, or scores and a weight")
        reply = api.RerankBatchResponse()
        if reranked is not None:
            reply.withdrawable = reranked.served.withdrawable
            reply.positions.extend(reranked.positions.tolist())
            replies.write_decisions(
                reply.decisions, reranked.served, batch.contexts, reranked.order
            )
        return reply

    def Withdraw(self, request: api.WithdrawRequest) -> api.WithdrawResponse:
        check_rows("withdrawals", len(request.withdrawals))
        rows = sum(len(each.rows) for each in request.withdrawals)
        limits.within("rows", rows, limits.LISTED_NAMES, "rows", "send fewer at a time")
        withdrawals = [(each.request_id, each.rows[:]) for each in request.withdrawals]
        selecting.withdraw(self._live(request.bandit), withdrawals)
        return api.WithdrawResponse()

    def FindBuckets(self, request: api.FindBucketsRequest) -> api.FindBucketsResponse:
        contexts = requests.contexts(request.contexts)
        located = selecting.find_buckets(self._live(request.bandit), contexts)
        if located.segments is None:
            return api.FindBucketsResponse(hash_buckets=located.numbers.tolist())
        return api.FindBucketsResponse(segments=located.segments)

    def Update(self, request: api.UpdateRequest) -> api.UpdateResponse:
        rewards, occurred_at = np.array([[request.reward], [request.occurred_at]])
        statuses = updating.update(self._live(request.bandit), [request.id], rewards, occurred_at)
        return api.UpdateResponse(status=statuses.tolist()[0])

    def UpdateBatch(self, request: api.UpdateBatchRequest) -> api.UpdateBatchResponse:
        statuses = updating.update(
            self._live(request.bandit),
            requests.column("ids", request.ids),
            requests.floats("rewards", request.rewards),
            requests.floats("occurred_at", request.occurred_at),
        )
        reply = api.UpdateBatchResponse()
        put_integers(reply, "statuses", statuses.astype(np.int64))
        return reply

    def Record(self, request: api.RecordRequest) -> api.RecordResponse:
        added = updating.record(
            self._live(request.bandit),
            requests.contexts(request.contexts),
            requests.column("arms", request.arms),
            (
                requests.floats("trials", request.trials),
                requests.floats("successes", request.successes),
            ),
            request.key,
            keep_key=request.keep_key,
            validate_only=request.validate_only,
        )
        return api.RecordResponse(duplicate=not added)

    def AddArms(self, request: api.AddArmsRequest) -> api.AddArmsResponse:
        prior = requests.prior(request.prior) if request.HasField("prior") else None
        managing.add_arms(self._live(request.bandit), requests.names("names", request.names), prior)
        return api.AddArmsResponse()

    def SetArmState(self, request: api.SetArmStateRequest) -> api.SetArmStateResponse:
        names, state = requests.names("names", request.names), requests.arm_state(request.state)
        managing.move_arms(self._live(request.bandit), names, state)
        return api.SetArmStateResponse()

    def ForgetArms(self, request: api.ForgetArmsRequest) -> api.ForgetArmsResponse:
        managing.forget_arms(self._live(request.bandit), requests.names("names", request.names))
        return api.ForgetArmsResponse()

    def ForgetSegments(self, request: api.ForgetSegmentsRequest) -> api.ForgetSegmentsResponse:
        managing.forget_segments(self._live(request.bandit), requests.names("names", request.names))
        return api.ForgetSegmentsResponse()

    def ListArms(self, request: api.ListArmsRequest) -> api.ListArmsResponse:
        page = reading.list_arms(self._live(request.bandit), request.page_size, request.page_token)
        return api.ListArmsResponse(arms=replies.arms(page), next_page_token=page.token)

    def ListGraduates(self, request: api.ListGraduatesRequest) -> api.ListGraduatesResponse:
        page = reading.list_graduates(self._live(request.bandit), request.page_size, request.cursor)
        return api.ListGraduatesResponse(arms=replies.arms(page), cursor=page.token)

    def ListPosteriors(self, request: api.ListPosteriorsRequest) -> api.ListPosteriorsResponse:
        live, paging = self._live(request.bandit), (request.page_size, request.page_token)
        if request.HasField("context"):
            page = reading.bucket_posteriors(live, requests.contexts(request.context), *paging)
        else:
            page = reading.all_posteriors(live, *paging)
        return replies.posteriors(page)
