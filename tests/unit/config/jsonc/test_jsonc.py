import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox_core.config.jsonc import splice
from sandbox_core.config.jsonc.parser import MAX_DEPTH, MAX_VALUES, parse
from sandbox_core.config.load.sources import parse_bytes
from sandbox_core.errors import ConfigError, SaveError

TEXTS = st.text(max_size=6) | st.sampled_from(["//", "/*", "*/", '"', "\\", ",", "]", "}", "a // b"])
SCALARS = st.none() | st.booleans() | st.integers(-99, 99) | st.floats(-9, 9) | TEXTS
# One seed for an example. Drawing each choice through Hypothesis would take most of the time.
RANDOMS = st.randoms(use_true_random=True)
GAPS = ["", "", " ", "\t", "\n", "\n  ", "\r\n    ", " // ¶{} ,]\n", "/* ¶{} */", "\n/* ¶{}\n */ ", "//¶{}\r"]


@st.composite
def values(draw, is_object=False):
    """Hypothesis picks the keys and scalars, and a seed nests them."""
    keys, scalars = (draw(st.lists(each, min_size=1, max_size=4)) for each in (TEXTS, SCALARS))
    random = draw(RANDOMS)

    def members(depth, least=0):
        return {random.choice(keys): value(depth + 1) for _ in range(random.randint(least, 4))}

    def value(depth):
        kind = random.randrange(2 + 2 * depth)
        if kind == 0:
            return [value(depth + 1) for _ in range(random.randint(0, 4))]
        return members(depth) if kind == 1 else random.choice(scalars)

    return members(0, least=1) if is_object else value(random.randrange(2))


VALUES, OBJECTS = values(), values(is_object=True)


def dressed(value, random):
    """The value as a person might lay it out. Each comment holds a numbered mark."""
    marks = iter(range(10**6))

    def gap():
        return random.choice(GAPS).format(f"{next(marks)}¶")

    def write(item):
        if not isinstance(item, dict | list):
            return json.dumps(item)
        if isinstance(item, dict):
            parts = [json.dumps(key) + gap() + ":" + gap() + write(inner) for key, inner in item.items()]
        else:
            parts = list(map(write, item))
        body = ",".join(gap() + part + gap() for part in parts) + (random.choice(["", ","]) if parts else "")
        return json.dumps(item)[0] + body + gap() + json.dumps(item)[-1]

    return gap() + write(value) + gap()


def places(value, keys=()):
    yield keys, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(inner, (*keys, key))


def marks(text):
    return re.findall(r"¶\d+¶", text)


def is_subsequence(short, long):
    rest = iter(long)
    return all(character in rest for character in short)


@given(VALUES, RANDOMS)
def test_comments_and_layout_never_change_the_value(value, random):
    assert parse(dressed(value, random), "f").value == value


@given(st.binary(max_size=40) | st.text('{}[]",:/*\\u0d8.e-tfn \n', max_size=40).map(str.encode))
def test_any_bytes_give_a_value_or_a_placed_error(content):
    try:
        document = parse_bytes(content, "f")
    except ConfigError as error:
        assert re.match(r"f:\d+:\d+: ", error.message)
        assert error.message.isprintable()
    else:
        json.dumps(document.value, allow_nan=False, ensure_ascii=False).encode()


@given(OBJECTS, RANDOMS, st.data())
def test_a_damaged_file_is_refused_or_read_as_json_reads_it(value, random, data):
    text = json.dumps(value)
    at = random.randrange(len(text))
    text = text[:at] + data.draw(st.text('{}[]",:\\0e.-', max_size=2)) + text[at + random.randrange(3) :]
    try:
        expected = json.loads(text)
    except ValueError:
        return
    try:
        assert parse(text, "f").value == expected
    except ConfigError as error:
        assert re.search("duplicate|half of a Unicode|too large", error.message)


@given(OBJECTS, VALUES, RANDOMS)
def test_adding_keeps_every_character(value, new, random):
    text = dressed(value, random)
    keys, container = random.choice([(k, v) for k, v in places(value) if isinstance(v, dict | list)])
    key = len(container) if isinstance(container, list) else "a new key"
    edited = splice.put(parse(text, "f"), (*keys, key), new)
    assert is_subsequence(text, edited.text)
    assert marks(edited.text) == marks(text)
    assert edited.trail((*keys, key))[-1].value == new
    assert splice.delete(edited, (*keys, key)).value == value


@given(OBJECTS, VALUES, RANDOMS)
def test_replacing_touches_only_that_value(value, new, random):
    document = parse(dressed(value, random), "f")
    keys, _ = random.choice(list(places(value))[1:])
    node = document.trail(keys)[-1]
    edited = splice.put(document, keys, new)
    assert edited.text.startswith(document.text[: node.start])
    assert edited.text.endswith(document.text[node.end :])
    assert edited.trail(keys)[-1].value == new


@given(OBJECTS, RANDOMS)
def test_removing_keeps_every_comment_outside_the_entry(value, random):
    document = parse(dressed(value, random), "f")
    keys, _ = random.choice(list(places(value))[1:])
    node = document.trail(keys)[-1]
    edited = splice.delete(document, keys)
    del dict(places(value))[keys[:-1]][keys[-1]]
    assert edited.value == value
    assert marks(edited.text) == marks(document.text[: node.lead] + document.text[node.end :])
    assert is_subsequence(edited.text, document.text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"a": ["x"]}', '{"a": ["x", "new"]}'),
        ('{"a": []}', '{"a": ["new"]}'),
        ('{"a": [\n\t"x" // why\n]}', '{"a": [\n\t"x", // why\n\t"new"\n]}'),
        ('{"a": [\r\n    "x",\r\n]}\r\n', '{"a": [\r\n    "x",\r\n    "new",\r\n]}\r\n'),
        ('{\n  "a": [\n    // none yet\n  ]\n}', '{\n  "a": [\n    // none yet\n    "new"\n  ]\n}'),
    ],
)
def test_an_entry_follows_the_files_own_style_and_leaves_no_trace(before, after):
    document = parse(before, "f")
    keys = ("a", len(document.value["a"]))
    added = splice.put(document, keys, "new")
    assert added.text == after
    assert splice.delete(added, keys).text == before


def test_a_file_of_comments_gets_its_first_setting():
    assert (
        splice.put(parse("// mine", "f"), ("a", "b"), 1).text == '// mine\n{\n  "a": {\n    "b": 1\n  }\n}\n'
    )


@pytest.mark.parametrize("keys", [("a", 5), ("a", "x"), ("b", 0, "c"), ("a", 0, "x")])
def test_a_place_that_is_not_there_is_refused(keys):
    with pytest.raises(SaveError, match="no place"):
        splice.put(parse('{"a": [1]}', "f"), keys, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n  "a": 1\n  "b": 2\n}', "3:3: Expected a comma or }"),
        ('{\r\n"a": 1,\r\n"a": 2}', '3:1: The key "a" is a duplicate of line 2'),
        ('{"a": "x\n}', "1:7: This text has no closing quote"),
        ('{"a": "C:\\Users"}', "1:10: This is not an escape"),
        ('{"a": "x\ty"}', "1:9: Text cannot hold a control character"),
        ('{"a": "\\ud800"}', "1:7: This text holds half"),
        ("{“a”: 1}", "1:2: Found the quote “"),
        ("{a: 1}", "1:2: Expected a key in double quotes"),
        ('{"a": True}', "1:7: Expected a value"),
        ('{"a": 1e999}', "1:7: This number is too large"),
        ('{"a": ' + "9" * 5000 + "}", "1:7: This number is too large"),
        ("{\n# note\n}", "2:1: A comment starts with //"),
        ("{\n<<<<<<< HEAD\n}", "2:1: This is a merge conflict"),
        ("```json\n{}\n```", "1:1: This is a Markdown code fence"),
        ("{} /* open", "1:4: This comment is never closed"),
        ("{} {}", "1:4: Expected the end of the file"),
        ('{"a": [1,,]}', "1:10: Expected a value"),
        ('{"a": [', "1:8: The file ends here"),
        ("{}\x1b[2J", '1:3: Expected the end of the file, but found "\\u001b"'),
        ("[" * 100_000, f"1:{MAX_DEPTH + 1}: This is nested deeper than the limit"),
        ("[" + "1," * MAX_VALUES + "]", f"1:{2 * MAX_VALUES}: The file holds more than the limit"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_errors_give_the_place_and_the_cause(text, message):
    with pytest.raises(ConfigError) as raised:
        parse(text, "f")
    assert raised.value.message.startswith("f:" + message)
