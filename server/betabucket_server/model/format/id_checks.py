"""The keyed hashes of an id: its check, and those that hide its codes and bind them to it."""

from typing import Any

import numpy as np
from numpy import uint64

from betabucket_server.model.arrays.compiler import kernel, vector_kernel
from betabucket_server.model.arrays.types import Codes, Ints, Records, Words
from betabucket_server.model.format.siphash import absorb, digest, keyed

CODE_COUNT, VERSION = range(2)  # the columns of an id's form


@vector_kernel
def check_of(secret: Words, serial: Any, moment: Any, cell: Any, tag: Any) -> Any:
    """The low 48 bits of SipHash-2-4 of four words."""
    state = absorb(absorb(absorb(absorb(keyed(secret), serial), moment), cell), tag)
    return digest(state, 4) & uint64(2**48 - 1)


# Here and in `bind_codes`, a loop that hashes does nothing else, so that it is vectorised.
@kernel
def mask_codes(decisions: Records, codes: Codes, forms: Ints, secret: Words) -> None:
    """Mask the codes, or unmask them: each pair with 60 bits of the hash of (serial, column)."""
    masks = np.empty(len(codes), uint64)
    for column in range(0, codes.shape[1], 2):
        for row in range(len(codes)):
            masks[row] = decisions[row].serial
        for row in range(len(codes)):
            masks[row] = digest(absorb(absorb(keyed(secret), masks[row]), uint64(column)), 2)
        for row in range(len(codes)):
            for half in range(2):
                if column + half < forms[row, CODE_COUNT]:
                    codes[row, column + half] ^= masks[row] >> uint64(32 * half) & uint64(2**30 - 1)


@kernel
def bind_codes(tags: Words, codes: Codes, forms: Ints, secret: Words) -> None:
    """For each pair of an id's codes, put in its tag's place a hash of (tag, form, pair)."""
    pairs, hashes = np.empty(len(codes), uint64), np.empty(len(codes), uint64)
    for column in range(0, codes.shape[1], 2):
        for row in range(len(codes)):
            second = codes[row, column + 1] if column + 1 < codes.shape[1] else 0
            pairs[row] = codes[row, column] | second << 32
            hashes[row] = forms[row, VERSION] << 32 | forms[row, CODE_COUNT]
        for row in range(len(codes)):
            state = absorb(absorb(absorb(keyed(secret), tags[row]), hashes[row]), pairs[row])
            hashes[row] = digest(state, 3)
        for row in range(len(codes)):
            if column < forms[row, CODE_COUNT]:
                tags[row] = hashes[row]
