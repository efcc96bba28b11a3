import base64
import string

import numpy as np
from siphash24 import siphash24

from betabucket_server.model.format import ids as decisions

SECRET = np.array([0x0706050403020100, 0x0F0E0D0C0B0A0908], np.uint64)
CARRIED = ["serial", "time", "revision", "bucket", "arm", "tally"]


def examples():
    made = np.zeros(2, decisions.DECISION)
    made[CARRIED] = [
        (2**63 + 5, 1_800_000_000.123, 999_999, 2**31 - 2, 999_999, 63),
        (0, 0.001, 0, 0, -1, -1),
    ]
    made["tag"] = [12345, 1]
    return made


def sealed(made):
    return [row.tobytes().decode() for row in decisions.seal(made, SECRET)]


def opened(texts, tags):
    words = decisions.unpack(decisions.id_rows(texts))
    claimed = decisions.claims(words)
    claimed["tag"] = tags
    decisions.verify(claimed, words, SECRET)
    return claimed


def test_an_id_carries_its_decision_at_both_ends_of_every_range():
    made = examples()
    texts = sealed(made)
    assert opened(texts, made["tag"]).tolist() == made.tolist()


def test_an_id_is_url_safe_base64_ending_in_standard_siphash():
    text = sealed(examples())[0]
    raw = base64.urlsafe_b64decode(text)
    message = raw[:24] + (12345).to_bytes(8, "little")
    assert raw[24:] == siphash24(message, key=SECRET.tobytes()).digest()[:6]


def test_no_change_of_one_character_passes_the_check():
    text = sealed(examples())[0]
    altered = [
        text[:place] + letter + text[place + 1 :]
        for place in range(len(text))
        for letter in string.printable + "\0éπ"
        if letter != text[place]
    ]
    assert not opened([*altered, "", text[:-1], text + "A"], 12345)["tag"].any()


def test_an_id_fails_once_its_numbers_have_other_holders():
    texts = sealed(examples())
    assert not opened(texts, 777)["tag"].any()
