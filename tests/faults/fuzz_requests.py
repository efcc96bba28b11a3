"""Requests that no client would send, to every unary method, by gRPC and by HTTP."""

import json
import math
import random
from collections import Counter
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

import grpc
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass

from betabucket import Client, Features
from betabucket_server.rpc.methods.table import all_methods
from tests.faults.odd_requests import FEATURES, TARGETS, Requests, mutated
from tests.faults.processes import Victim
from tests.faults.workload import ARMS, PATIENCE, cells

METHODS = [each for each in all_methods() if not each.rpc.server_streaming]
# Those that end a target, or its arms, are rarer, and those that give and take ids more common.
_WEIGHTS = {"DeleteBandit": 0.1, "ForgetArms": 0.3, "SetArmState": 0.5, "RenameArm": 0.3}
_WEIGHTS |= {"ForgetSegments": 0.3, "SelectBatch": 3, "UpdateBatch": 3, "Record": 3}
WEIGHTS = [_WEIGHTS.get(each.rpc.name, 1) for each in METHODS]
FAILURES = {"INTERNAL", "UNKNOWN", "DEADLINE_EXCEEDED", "UNAVAILABLE", "DATA_LOSS"}
LONGEST_MESSAGE = 2000
ROUND = 400
ENOUGH_TO_REACH_ALL = 20_000


def fuzz_requests(folder, seed, count):
    rng, codes, reached = random.Random(seed), Counter(), set()
    requests = Requests(rng)
    with (
        Victim(folder / "data", http="127.0.0.1:0", log_folder=folder / "log") as server,
        Client(server.address, timeout=PATIENCE) as client,
        grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)]) as channel,
        closing(HTTPConnection(server.http_address, timeout=PATIENCE)) as connection,
    ):
        fronts = [partial(_by_grpc, channel), partial(_by_http, connection)]
        bystander = client.create_bandit("bystander", ARMS)
        bystander.update_batch(bystander.select_batch(["x"] * 50).ids, 1)
        untouched = cells(bystander)
        for number in range(count):
            if number % ROUND == 0:
                _check_counts(client)
                _renew_targets(client)
            (method,) = rng.choices(METHODS, WEIGHTS)
            request, is_mangled = requests.make(method.rpc), rng.random() < 0.2
            reply = GetMessageClass(method.rpc.output_type)()
            mangle = partial(mutated, rng=rng) if is_mangled else bytes
            code, message = rng.choice(fronts)(method.path, request, mangle, reply)
            what = code, message[:300], method.path, is_mangled, str(request)[:3000]
            assert code not in FAILURES, what
            assert len(message) < LONGEST_MESSAGE, what
            assert "metadata size" not in message, what  # gRPC dropped a refusal as too large.
            assert not server.faults_logged, what
            codes[code] += 1
            if code == "OK" and not is_mangled:
                requests.hear(request, reply)
                reached |= {field.full_name for field, _ in request.ListFields()}
            if (method.rpc.name, code) == ("DeleteBandit", "OK"):
                _create_targets(client)
        before = _check_counts(client)
        server.restart()
        assert _check_counts(client) == before
        assert cells(bystander) == untouched
        assert not server.faults_logged
    fields = {field.full_name for each in METHODS for field in each.rpc.input_type.fields}
    # No target has the cells for a second page of these.
    fields -= {"betabucket.v1.ListCellFiguresRequest.page_token"}
    if count >= ENOUGH_TO_REACH_ALL:
        assert reached >= fields, f"in no request that was answered: {fields - reached}"
    figures = {"requests": count, "methods": len(METHODS), "fields reached": len(reached)}
    return figures | dict(codes.most_common())


def _by_grpc(channel, path, request, mangle, reply):
    """Return the status and its message, having filled in the reply."""
    try:
        answer = channel.unary_unary(path)(mangle(request.SerializeToString()), PATIENCE)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    reply.ParseFromString(answer)
    return "OK", ""


def _by_http(connection, path, request, mangle, reply):
    """Likewise in JSON, which can also say half of a surrogate pair."""
    text = json_format.MessageToJson(request, indent=None).replace(r"\ud83d\ude00", r"\ud83d")
    connection.request("POST", path, mangle(text.encode()), {"content-type": "application/json"})
    response = connection.getresponse()
    answer = json.load(response)
    if response.status != 200:
        return answer["code"].upper(), answer["message"]
    json_format.ParseDict(answer, reply)
    return "OK", ""


def _renew_targets(client):
    for name in set(client.list_bandits()) - {"bystander"}:
        client.delete_bandit(name)
    _create_targets(client)


def _create_targets(client):
    """Create those that are missing."""
    for name in sorted(TARGETS.keys() - set(client.list_bandits())):
        bandit = client.create_bandit(name, ARMS, **TARGETS[name])
        if name == "combined":  # Callers go on sending a feature that it has dropped.
            bandit.configure(buckets=Features(["a"], numbers=FEATURES.numbers))


def _check_counts(client):
    """Return the decisions and records of each bandit in which time alone does not change them."""
    totals = {}
    for name in client.list_bandits():
        bandit = client.bandit(name)
        rows, settings = bandit.posteriors(), bandit.info().settings
        assert ((rows.successes >= 0) & (rows.successes <= rows.trials)).all(), name
        for shapes in (rows.alphas, rows.betas):
            assert ((shapes > 0) & (shapes < math.inf)).all(), name
        if settings.forget_after is None:
            totals[name] = int(rows.trials.sum() + rows.pending.sum())
    return totals
