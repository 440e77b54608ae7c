import math
import re
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onehop.core.encoding import Encoder, FeatureSchema
from onehop.core.encoding.dates import parse_date
from onehop.core.encoding.values import Expected, parse_number
from onehop.core.encoding.words import parse_words
from onehop.core.errors import InputError

# As a manifest of format 1 holds it. Bundles like this exist, so neither it nor its vectors may change.
STORED = """{"width": 17, "ignored": ["id", "label"], "columns": [
  {"name": "price", "kind": "number", "fill": 5.0, "flags_blanks": true, "decimal": "point", "unit": "$"},
  {"name": "new", "kind": "boolean", "fill": 1.0, "flags_blanks": false},
  {"name": "size", "kind": "category", "categories": ["3", "na", "x large"], "flags_blanks": true},
  {"name": "added", "kind": "date", "fill": 10.0, "timed": false, "order": "dmy", "flags_blanks": false},
  {"name": "title", "kind": "text", "words": ["café", "toy", "火车"], "flags_blanks": false},
  {"name": "place", "kind": "vector", "length": 2, "flags_blanks": false}]}"""
SCHEMA = FeatureSchema.model_validate_json(STORED)
encode = Encoder(SCHEMA).encode


def test_a_stored_schema_keeps_its_vectors():
    row = {"price": 9.5, "new": False, "size": "X Large", "added": "1970-01-08", "title": "Toy, TOY 小火车"}
    year = 7 / 365.2425 * math.tau
    expected = [9.5, 0, 0, 0, 0, 1, 0, 7, math.sin(year), math.cos(year), 0, 1, 0, 1, 1, 2, -3]
    vector, unseen = encode(row | {"place": [2, -3]})
    assert (vector.dtype, unseen) == (np.float32, 0)
    assert vector.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("blank", [None, "", "  "])
def test_a_blank_is_the_same_as_a_column_left_out(blank):
    expected = [5, 1, 1, 0, 0, 0, 1, 10, *[0] * 9]
    assert encode({})[0].tolist() == expected
    assert encode({column.name: blank for column in SCHEMA.columns})[0].tolist() == expected


@pytest.mark.parametrize(
    ("column", "value", "spellings"),
    [
        ("price", -1234.5, ["-1234.5", " -1,234.50 ", "($1,234.50)", "−1.2345e3", "1234.5-", "-１２３４.５"]),
        ("price", None, ["NA", "n/a", "NaN", "null", "-"]),
        ("new", True, ["TRUE", "yes", "Y", "1", 1]),
        ("size", 3, ["3", "3.0", 3.0]),
        ("size", "x large", ["X\u00a0Large", " x  large.", "Ｘ large"]),
        ("added", "2024-02-01", ["01/02/2024", "1.2.24", "1 Feb 2024", "February 1st, 2024", "2024/2/1"]),
        ("added", "2024-02-01T13:30:00", ["2024-02-01 15:30+02:00", "1/2/2024 1:30 PM", "2024-02-01T13:30Z"]),
        ("title", "café toy", ["Cafe\u0301-TOY!", ["toy", "café"]]),
        ("place", [1, 0], ["[1, 0]", "[1. 0.]", "1 0", {"indices": [0], "values": [1]}, np.array([1, 0])]),
    ],
)
def test_json_values_and_spellings_encode_alike(column, value, spellings):
    for spelling in spellings:
        assert encode({column: spelling})[0].tolist() == encode({column: value})[0].tolist(), spelling


def test_an_unseen_category_is_zeros_and_counted_but_na_is_a_category():
    vector, unseen = encode({"size": "tiny"})
    assert (vector[3:7].tolist(), unseen) == ([0, 0, 0, 0], 1)
    assert encode({"size": "NA"})[0][3:7].tolist() == [0, 1, 0, 0]


BAD = {
    "price": [math.nan, math.inf, 1e39, 10**400, "1e999", "inf", "1,5", "1_0", True, [1], "9" * 2000],
    "new": [2, "maybe", math.nan, []],
    "size": [math.nan, ["a"], {}, "x" * 1001],
    "added": ["2024-13-01", "12/31/2024", "soon", 1.5, True, 1700000000],
    "title": ["x" * 100_001, {"a": 1}, [1], math.inf],
    "place": [
        [1],
        [1, math.nan],
        [1, 1e39],
        [1, "2"],
        [True, 1],
        [[1], [2]],
        3,
        {"indices": [2], "values": [1]},
    ],
}


@pytest.mark.parametrize("column", BAD)
def test_a_bad_value_is_refused_by_its_column(column):
    for value in BAD[column]:
        with pytest.raises(InputError, match=rf"^features\.{column}: found .{{1,70}}, expected"):
            encode({column: value})


def test_ignored_columns_pass_and_unknown_ones_do_not():
    assert encode({"id": "p1", "label": [], "onehop_stamp": "a:1"})[0].tolist() == encode({})[0].tolist()
    with pytest.raises(InputError, match="unknown column 'Prices', expected 'price'"):
        encode({"Prices": 1})


def test_the_signature_ignores_what_was_fitted_but_not_the_kinds():
    def signature(old, new):
        return FeatureSchema.model_validate_json(STORED.replace(old, new)).signature()

    assert signature('"toy"', '"doll", "kite"') == SCHEMA.signature()
    assert signature('"boolean"', '"number"') != SCHEMA.signature()


def test_the_signature_of_numbers_holds_their_order_since_lists_rely_on_it():
    def signature(names):
        return FeatureSchema(
            width=2, columns=[{"name": name, "kind": "number"} for name in names]
        ).signature()

    assert signature("ab") != signature("ba")


def test_words_stay_whole_in_any_script():
    assert parse_words("Straße हिन्दी, Привет😀") == ["strasse", "हिन्दी", "привет", "😀"]
    assert parse_words("TV好声音") == ["tv", "好", "声", "音", "好声", "声音"]


def test_an_ambiguous_date_is_not_guessed():
    with pytest.raises(Expected, match="both day first and month first"):
        parse_date("01/02/2024")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("0123456789-+/.,:e $([])T"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["indices", "values"]), inner)
    ),
    max_leaves=5,
)


@given(JSON)
def test_any_json_gives_a_finite_vector_or_an_input_error(value):
    for column in BAD:
        try:
            vector, _ = encode({column: value})
        except InputError:
            continue
        assert np.isfinite(vector).all()


@given(st.integers(-(10**12), 10**12))
def test_grouped_numbers_read_back_with_either_mark(cents):
    text = f"{cents / 100:,.2f}"
    assert (
        parse_number(text) == parse_number(text.translate(str.maketrans(",.", ".,")), "comma") == cents / 100
    )


@given(st.datetimes(datetime(1900, 1, 1)))
def test_dates_read_back_in_each_spelling(moment):
    moment = moment.replace(microsecond=0)
    assert parse_date(moment.strftime("%d/%m/%Y %H:%M:%S"), "dmy") == moment
    assert parse_date(moment.strftime("%m-%d-%Y %I:%M:%S %p"), "mdy") == moment
    assert parse_date(moment.strftime("%a, %d %b %Y %H:%M:%S")) == moment


@given(st.text(st.characters(max_codepoint=127)))
def test_ascii_has_the_same_words_beside_other_text(text):
    assert parse_words(text + " é") == [*(parse_words(text) or []), "é"]
    assert all(re.fullmatch("[a-z0-9]+", word) for word in parse_words(text) or [])
