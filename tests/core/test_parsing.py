import pytest

from core import parsing
from core.errors import Refused
from core.parsing import load_structured

BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 60))


def test_scalars_have_their_usual_types_unless_asked_for_as_typed():
    data = b"\xef\xbb\xbfbase: &base {n: 1.50, ok: true}\nmore: {<<: *base, n: 2}"
    assert load_structured(data, filename="c.yaml") == {"base": {"n": 1.5, "ok": True}, "more": {"n": 2, "ok": True}}
    typed = load_structured(b"[1.50]", filename="c.json", as_typed=True)[0]
    assert (typed, typed.value) == ("1.50", 1.5)


@pytest.mark.parametrize(
    ("filename", "text", "message"),
    [
        ("c.yaml", BOMB, "aliases written out"),
        ("c.yaml", CHAIN, "nested more than 50 deep"),
        ("c.yaml", "&a [*a]", "nested more than 50 deep"),
        ("c.yaml", "[" * 100_000, "line 1.*nest"),
        ("c.json", "[" * 100_000, "nested more than 50 deep"),
        ("c.json", "[" * 60 + "]" * 60, "nested more than 50 deep"),
        ("c.json", '{\n"a": }', "line 2, column 6"),
        ("c.json", '{"a": 1, "a": 2}', "“a” stands twice"),
        ("c.yaml", "a: 1\na: 2", "line 2, column 1.*“a” stands twice"),
        ("c.yaml", "a: 1\nb: 2024-13-45", "line 2, column 4.*put it in quotes"),
        ("c.yaml", "a: 1\nb: \x07", "line 2"),
        ("c.yaml", "a: !!python/name:len", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_or_outsized_file_is_refused(filename, text, message):
    with pytest.raises(Refused, match=message):
        load_structured(text.encode(), filename=filename)


def test_a_file_over_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_BYTES", 2**20)
    (tmp_path / "big.json").write_bytes(bytes(2**20 + 1))
    with pytest.raises(Refused, match="over the limit of 1 MB"):
        parsing.read_file(tmp_path / "big.json")


def test_a_merged_mapping_can_be_merged_again():
    data = b"base: &base {t: 1}\ndeep: {slow: &slow {<<: *base, t: 9}}\nlast: {<<: *slow}"
    assert load_structured(data, filename="c.yaml")["last"] == {"t": 9}


def test_items_of_lists_can_be_anchored_and_merged():
    data = b"- &a {x: [{y: 1}]}\n- {<<: [*a, {z: 2}], w: [*a]}\n- !!omap [{k: 1}]"
    first = {"x": [{"y": 1}]}
    assert load_structured(data, filename="c.yaml") == [first, first | {"z": 2, "w": [first]}, [("k", 1)]]
