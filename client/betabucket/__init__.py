"""The Python client of betabucket. `betabucket.aio` has its asyncio twin."""

from betabucket import aio
from betabucket._wire.contexts import Context, Contexts
from betabucket.analysis import Analysis, BucketStatus
from betabucket.arms import Arm, ArmState, Graduates
from betabucket.buckets import Bucket, Buckets, Features, Hashed, Segments
from betabucket.buffer import BufferedUpdate, UpdateBuffer
from betabucket.client import Bandit, Client
from betabucket.decisions import (
    Decision,
    DecisionBatch,
    Page,
    PageBatch,
    RerankedBatch,
    RerankedPage,
)
from betabucket.errors import (
    AuthError,
    BetabucketError,
    BufferFullError,
    ConflictError,
    InvalidRequestError,
    LimitExceededError,
    NotFoundError,
    OverloadedError,
    ServerError,
    UnavailableError,
    UsageError,
)
from betabucket.explanations import DecisionState, Explanation
from betabucket.posteriors import Posterior, Posteriors
from betabucket.prior import Prior
from betabucket.settings import BanditInfo, SettingChanges, Settings
from betabucket.stock import Stock
from betabucket.tls import TLS
from betabucket.updates import UpdateBatch, UpdateStatus

__all__ = [
    "TLS",
    "Analysis",
    "Arm",
    "ArmState",
    "AuthError",
    "Bandit",
    "BanditInfo",
    "BetabucketError",
    "Bucket",
    "BucketStatus",
    "Buckets",
    "BufferFullError",
    "BufferedUpdate",
    "Client",
    "ConflictError",
    "Context",
    "Contexts",
    "Decision",
    "DecisionBatch",
    "DecisionState",
    "Explanation",
    "Features",
    "Graduates",
    "Hashed",
    "InvalidRequestError",
    "LimitExceededError",
    "NotFoundError",
    "OverloadedError",
    "Page",
    "PageBatch",
    "Posterior",
    "Posteriors",
    "Prior",
    "RerankedBatch",
    "RerankedPage",
    "Segments",
    "ServerError",
    "SettingChanges",
    "Settings",
    "Stock",
    "UnavailableError",
    "UpdateBatch",
    "UpdateBuffer",
    "UpdateStatus",
    "UsageError",
    "aio",
]
