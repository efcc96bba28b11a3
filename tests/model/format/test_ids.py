import base64
import string

import numpy as np
import pytest
from siphash24 import siphash24

from betabucket_server.model.format import ids, placements
from betabucket_server.model.format.decisions import DECISION

SECRET = np.array([0x0706050403020100, 0x0F0E0D0C0B0A0908], np.uint64)
CARRIED = ["serial", "time", "revision", "bucket", "arm", "tally"]
PLACED = placements.encode(np.array([10**6, 1]), np.array([2**14 - 1, 0]), np.array([10, 0.001]), 0)


def examples():
    made = np.zeros(2, DECISION)
    made[CARRIED] = [
        (2**63 + 5, 1_800_000_000.123, 999_999, 2**31 - 2, 999_999, 63),
        (0, 0.001, 0, 0, -1, -1),
    ]
    made["tag"] = [12345, 1]
    return made


def codes_of(count):
    return np.array([[2**30 - 1] * count, range(count)], np.uint32).reshape(2, count)


def sealed(made, codes=None, placed=None):
    return [row.tobytes().decode() for row in ids.seal(made, SECRET, codes, placed)]


def opened(texts, tags):
    words, codes, forms = ids.unpack(ids.id_rows(texts, longest=2000))
    claimed = ids.claims(words)
    claimed["tag"] = tags
    ids.verify(claimed, words, codes, forms, SECRET)
    return claimed


def test_an_id_carries_its_decision_at_both_ends_of_every_range():
    made = examples()
    texts = sealed(made)
    assert opened(texts, made["tag"]).tolist() == made.tolist()


def test_ids_of_both_versions_and_any_length_are_told_apart_in_one_batch():
    made, counts = examples(), [1, 2, 8, 256]
    texts = sealed(made) + [text for count in counts for text in sealed(made, codes_of(count))]
    assert [len(text) for text in texts[::2]] == [40, 46, 51, 81, 1321]
    assert opened(texts, np.tile(made["tag"], 5)).tolist() == made.tolist() * 5
    words, codes, found = ids.unpack(ids.id_rows(texts, longest=2000))
    ids.verify(ids.claims(words), words, codes, found, SECRET)
    assert found[::2].tolist() == [[0, 1], *([count, 2] for count in counts)]
    assert codes[6:8, :8].tolist() == codes_of(8).tolist()


@pytest.mark.parametrize("codes", [None, codes_of(3)])
def test_the_id_of_a_listed_decision_carries_its_placement_after_its_context(codes):
    made = examples()
    texts = sealed(made, codes, PLACED)
    found = opened([*texts, *sealed(made)], np.tile(made["tag"], 2))
    assert len(texts[0]) == (51 if codes is None else 66)
    assert found[[*CARRIED, "tag"]].tolist() == made[[*CARRIED, "tag"]].tolist() * 2
    assert found[["place", "comparison"]].tolist() == [(65_535, 2**14 - 1), (1, 0), (0, 0), (0, 0)]
    assert found["weight"][:2] == pytest.approx([10, 0.001], abs=1e-8)


def test_ids_do_not_show_that_their_contexts_share_values():
    texts = sealed(examples(), np.full((2, 5), 7, np.uint32))
    assert len({text[start : start + 5] for text in texts for start in range(41, 66, 5)}) == 10


def test_an_id_cannot_pass_for_one_of_another_version_or_length():
    first, second = sealed(examples())[0], sealed(examples(), codes_of(2))[1]
    assert not opened(["2" + first, "1" + first, "2" + first + "AAAAA"], 12345)["tag"].any()
    forged = [second[1:41], second[:-5], second + "AAAAA", "3" + second[1:]]
    assert not opened(forged, 1)["tag"].any()


def test_an_id_is_url_safe_base64_ending_in_standard_siphash():
    text = sealed(examples())[0]
    raw = base64.urlsafe_b64decode(text)
    message = raw[:24] + (12345).to_bytes(8, "little")
    assert raw[24:] == siphash24(message, key=SECRET.tobytes()).digest()[:6]


@pytest.mark.parametrize(("codes", "placed"), [(None, None), (codes_of(3), None), (None, PLACED)])
def test_no_change_of_one_character_passes_the_check(codes, placed):
    text = sealed(examples(), codes, placed)[0]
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
