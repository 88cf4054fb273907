import jmespath
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.domain.json_paths import compile_path

KEYS = st.sampled_from("abc")
DOCUMENTS = st.recursive(
    st.sampled_from([None, "", "x", 0, False]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)
STEPS = st.sampled_from([".a", ".b", "[0]", "[*]", ".[a]", ".{k: a}", ".not_null(a, 'none')", " | 'piped'"])
SIDES = st.builds(lambda first, steps: first + "".join(steps), KEYS | st.just("'text'"), st.lists(STEPS, max_size=3))


@settings(max_examples=300)
@given(st.lists(SIDES, min_size=1, max_size=3).map(" || ".join), DOCUMENTS)
def test_a_path_finds_what_jmespath_does(path, document):
    assert compile_path(path)(document) == jmespath.search(path, document)
