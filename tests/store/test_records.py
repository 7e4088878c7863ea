"""The wire format, and the log made of it."""

import string

from hypothesis import given
from hypothesis import strategies as st

from hil.logs.harness import parse_harness_log
from hil.logs.records import Record, decode_input, encode_input, encode_record, find_records

words = st.text(string.ascii_lowercase + "_", min_size=1, max_size=8)
values = st.text(string.ascii_letters + string.digits + "+/=-.", max_size=30)
records = st.builds(
    Record,
    st.integers(0, 2**32 - 1),
    st.integers(0, 999),
    words,
    st.dictionaries(words, values),
    st.just(1),
)


def encode(record):
    return encode_record(*record[:4])


def reply(exchange, verb, *body):
    parts = [("begin", {"verb": verb}), *body, ("done", {})]
    return [encode_record(exchange, at, *part) for at, part in enumerate(parts)]


@given(st.lists(st.tuples(st.binary(max_size=40), records), max_size=6))
def test_records_are_found_among_any_other_bytes(parts):
    log = b"".join(noise + encode(record) for noise, record in parts)
    assert list(find_records(log)) == [record for _, record in parts]


@given(records, st.data())
def test_a_changed_or_lost_byte_never_gives_another_record(record, data):
    line = encode(record)
    at = data.draw(st.integers(0, len(line) - 1))
    damaged = line[:at] + data.draw(st.binary(max_size=1)) + line[at + 1 :]
    assert list(find_records(damaged)) in ([], [record])


@given(st.integers(0, 4))
def test_a_reply_that_lost_a_record_gives_no_figures(lost):
    lines = reply(1, "run", *[("run", {"ticks": ticks}) for ticks in (5, 6, 7)])
    assert parse_harness_log(b"".join(lines)).runs["ticks"].tolist() == [5, 6, 7]
    del lines[lost]
    assert parse_harness_log(b"".join(lines)).runs.empty


def test_of_a_repeated_command_the_last_reply_counts():
    log = reply(1, "run", ("run", {"ticks": 5})) + reply(2, "run", ("run", {"ticks": 2**40}))
    assert parse_harness_log(b"".join(log)).runs["ticks"].tolist() == [2**40]


@given(st.binary(max_size=40))
def test_an_input_is_five_digits_a_word_and_never_holds_a_commands_start(content):
    text = encode_input(content)
    padded = content + bytes(-len(content) % 4)
    words = [int.from_bytes(padded[at : at + 4]) for at in range(0, len(padded), 4)]
    digits = [word // 85**power % 85 for word in words for power in (4, 3, 2, 1, 0)]
    assert text == "".join(chr(ord("#") + digit) for digit in digits)
    assert decode_input(text) == padded
