"""The streaming JSON reader that importers share."""

import io
import json
from decimal import Decimal
from pathlib import Path

import pytest

from rocproxy.errors import SourceError
from rocproxy.formats.import_ import json_stream

DOCUMENT = {
    "skipped": {"runs": [{"pid": 9}], "text": "]}"},
    "runs": [{"rows": [{"a": [1, None, {}], "": "é"}, 2**64], "pid": 1}, {"pid": 2, "rows": []}],
}


def values(data, *wanted):
    return list(json_stream.json_values(io.BytesIO(data), Path("t.json"), wanted))


def test_wanted_values_come_in_order_and_a_wanted_parent_marks_its_end():
    data = json.dumps(DOCUMENT).encode()
    assert values(data, "runs.item", "runs.item.pid", "runs.item.rows.item") == [
        ("runs.item.rows.item", {"a": [1, None, {}], "": "é"}),
        ("runs.item.rows.item", 2**64),
        ("runs.item.pid", 1),
        ("runs.item", None),
        ("runs.item.pid", 2),
        ("runs.item", None),
    ]


def test_times_keep_every_digit_and_text_need_not_be_utf8():
    data = b'\xef\xbb\xbf[1695835542514261.123, "a\xffb"]'
    assert values(data, "item") == [("item", Decimal("1695835542514261.123")), ("item", "a\ufffdb")]


def test_a_file_cut_anywhere_is_refused_as_cut_short():
    data = json.dumps(DOCUMENT, ensure_ascii=False).encode()
    for size in range(len(data)):
        with pytest.raises(SourceError, match=f"cut short: its JSON stops after {size} bytes"):
            values(data[:size], "runs.item.rows.item")


@pytest.mark.parametrize("wanted", ["a", "other"])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"a":' + b"[" * 100_000, "more than 64 levels deep"),
        (b'{"a":"' + b"x" * (3 << 20), "value of more than 1 MiB"),
        (b'{"a": nope}', "not valid JSON within its first 11 bytes"),
        (b'{"a": 1} {"a": 2}', "trailing garbage"),
        (b'{"a": [1e99999999999999999999999]}', "a number is too long"),
        (b'{"a": [' + b"9" * 5000 + b"]}", "a number is too long"),
    ],
    ids=["deep", "long", "invalid", "joined", "exponent", "digits"],
)
def test_a_refusal_names_its_cause(monkeypatch, data, cause, wanted):
    monkeypatch.setattr(json_stream, "MAX_VALUE_BYTES", 1 << 20)
    with pytest.raises(SourceError, match=cause):
        values(data, wanted)


def test_a_file_past_the_limit_of_size_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_FILE_BYTES", 1000)
    with pytest.raises(SourceError, match="GiB of JSON, which is the limit"):
        values(json.dumps([0] * 1000).encode(), "item")
