"""What became of one decision."""

from betabucket._operations.handle import Handle
from betabucket._transport.steps import Operation
from betabucket._wire import scalars
from betabucket.explanations import DecisionState, Explanation
from betabucket.v1 import bandit_service_pb2 as api


def explain(bandit: Handle, /, id: str) -> Operation[Explanation]:
    """Say which arm and bucket an id stands for, when it was decided, and how it has counted."""
    request = api.ExplainRequest(bandit=bandit.name, id=scalars.text(id, "id"))
    reply = yield from bandit.session.call(request, api.ExplainResponse)
    return Explanation(
        arm=reply.arm or None,
        bucket=reply.segment or (reply.hash_bucket if reply.HasField("hash_bucket") else None),
        decided_at=reply.decided_at,
        explored=reply.explored,
        assigned=reply.assigned,
        position=reply.position or None,
        state=DecisionState[api.DecisionState.Name(reply.state).removeprefix("DECISION_STATE_")],
        reward=reply.reward if reply.HasField("reward") else None,
        value=reply.value if reply.HasField("value") else None,
        expires_at=reply.expires_at,
        settings_version=reply.settings_version,
    )
