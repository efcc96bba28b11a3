"""SipHash-2-4 of whole 64-bit words, in steps that a vectorised loop can take."""

from typing import Any

from numpy import uint64

from betabucket_server.model.arrays.compiler import vector_kernel
from betabucket_server.model.arrays.types import Words


@vector_kernel
def keyed(secret: Words) -> Any:
    """The state before any word."""
    return (
        secret[0] ^ uint64(0x736F6D6570736575),
        secret[1] ^ uint64(0x646F72616E646F6D),
        secret[0] ^ uint64(0x6C7967656E657261),
        secret[1] ^ uint64(0x7465646279746573),
    )


@vector_kernel
def rotate(word: Any, bits: int) -> Any:
    return word << uint64(bits) | word >> uint64(64 - bits)


@vector_kernel
def _sip_round(v: Any) -> Any:
    v0, v1, v2, v3 = v
    v0, v2 = v0 + v1, v2 + v3
    v1, v3 = rotate(v1, 13) ^ v0, rotate(v3, 16) ^ v2
    v0, v2 = rotate(v0, 32) + v3, v2 + v1
    return v0, rotate(v1, 17) ^ v2, rotate(v2, 32), rotate(v3, 21) ^ v0


@vector_kernel
def absorb(v: Any, word: Any) -> Any:
    v0, v1, v2, v3 = _sip_round(_sip_round((v[0], v[1], v[2], v[3] ^ word)))
    return v0 ^ word, v1, v2, v3


@vector_kernel
def digest(v: Any, words: int) -> Any:
    """The hash, once so many words have been absorbed."""
    v = absorb(v, uint64(8 * words) << uint64(56))
    v = _sip_round(_sip_round(_sip_round(_sip_round((v[0], v[1], v[2] ^ uint64(255), v[3])))))
    return v[0] ^ v[1] ^ v[2] ^ v[3]
