import pytest

from sampling.excerpts import readable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('{"answer": "2 L\\nNo more", "cited": [{"page": 1.50}], "x": null}', "answer: 2 L\nNo more\ncited page: 1.50"),
        ('```json\n["a", "b"]\n```', "a\nb"),
        *((text, text) for text in ("[1] See the manual", "12", "{}", "[" * 5000)),
    ],
    ids=range(6),
)
def test_json_becomes_lines(text, shown):
    assert readable(text) == shown
