import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from knowledge.documents.blocks import Passage
from knowledge.models import Embedding, Question, TuningVersion
from knowledge.search.index import add_questions
from knowledge.search.searcher import Searcher, search
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import change_tuning
from tests.support.manuals import shelve

pytestmark = pytest.mark.usefixtures("any_size")
WINTER = Tuning().but(ontology=[{"term": "winterize", "expansion": "storing vapor separator drain flush"}])


def ids(found):
    return [hit.chunk_id for hit in found.hits]


def test_a_hit_says_why_it_ranks_where_it_does(namespace, manual):
    found = search("How do I remove thermostats from a kayak?", 3, namespace=namespace)
    best = found.hits[0]
    assert (best.chunk_id, best.document_id, best.rank, len(found.hits)) == ("thermostat", "manual", 1, 3)
    assert (best.why.words, best.why.heading_words) == (("remove", "thermostats"), ("thermostats",))
    assert best.score == pytest.approx(best.why.keywords + best.why.vectors)
    assert found.missing_terms == ("kayak",)
    assert 0.4 < best.coverage < 0.7
    assert found.hits[1].coverage == 0


@pytest.mark.parametrize("code", ["E-102", "e102", "E 102", "E‑102", "(E102)", "Ｅ１０２", "E102/E999"])
def test_a_fault_code_beats_a_chunk_that_shares_all_other_words(namespace, manual, code):
    best = search(f"The engine shows fault code {code} when oil pressure is low", namespace=namespace).hits[0]
    assert best.chunk_id == "e102"
    assert best.why.exact > 0


@pytest.mark.parametrize("number", ["6G1-44352-00", "6g14435200", "6G1 44352 00"])
def test_a_part_number_is_not_its_neighbour(namespace, manual, number):
    found = search(f"water pump housing {number}", namespace=namespace)
    assert [hit.chunk_id for hit in found.hits if hit.why.codes] == ["impeller"] == ids(found)[:1]


def test_an_unknown_code_matches_nothing(namespace, manual):
    found = search("E-1020", namespace=namespace)
    assert found.codes == found.missing_terms == ("e-1020",)
    assert not any(hit.coverage for hit in found.hits)


def test_a_model_name_on_many_pages_is_no_exact_match(namespace, embeddings):
    pages = {f"p{n}": ("F150", f"Notice number {n}.") for n in range(12)}
    shelve(namespace, pages | {"oil": ("Oil", "Change the oil filter.")})
    assert ids(search("F150 oil filter change", namespace=namespace))[0] == "oil"


@pytest.mark.parametrize(("doc_id", "rank"), [("f150-service-manual", 1), ("manual", 4)])
def test_a_model_name_on_few_pages_never_buries_the_answer(namespace, embeddings, doc_id, rank):
    pages = {f"p{n}": ("Notice", f"Number {n}. {'F150' * (n < 8)}") for n in range(20)}
    shelve(namespace, pages | {"oil": ("Oil", "Change the oil filter.")}, doc_id)
    assert search("F150 oil filter change", namespace=namespace).rank_of("oil") == rank


def test_a_code_printed_with_a_space_is_a_code_and_an_amount_is_not(namespace, embeddings):
    shelve(namespace, {"a": ("", "ER 12 means low fuel."), "b": ("", "TIGHTEN TO 25 NM. Use 12V.")})
    assert search("er12", namespace=namespace).hits[0].why.codes == ("er12",)
    assert search("tighten to 25 Nm at 12V", namespace=namespace).codes == ()


@pytest.mark.parametrize(
    ("term", "query", "applies"),
    [
        ("lay-up", "laying it up", True),
        ("tell tale", "no water at the tell-tale", True),
        ("pee hole", "a hole in the hull", False),
        ("E 102", "e102", True),
    ],
)
def test_a_term_of_several_words_needs_them_all(namespace, manual, term, query, applies):
    tuning = Tuning().but(ontology=[{"term": term, "expansion": "flush"}])
    assert bool(Searcher(namespace).search(query, tuning=tuning).associations) is applies


def test_the_ontology_applies_to_any_form_of_its_term(namespace, manual):
    query = "Winterizing the engine"
    assert ids(search(query, namespace=namespace))[0] != "storage"
    change_tuning(namespace=namespace, tuning=WINTER, expected_version=0, actor="ann")
    found = search(query, namespace=namespace)
    assert (ids(found)[0], found.associations, found.tuning_version) == ("storage", WINTER.ontology, 1)
    assert "separator" in found.hits[0].why.added_words
    assert found.hits[0].coverage > 0.5
    assert not search("engine oil", namespace=namespace).associations


@pytest.mark.parametrize("section", ["thermostat", "cooling>THERMOSTAT", "Thermostat"])
@pytest.mark.parametrize("code", ["E120", "flash 3", "17"])
def test_a_mapped_code_puts_its_section_first(namespace, manual, section, code):
    tuning = Tuning().but(fault_codes=[{"code": code, "section": section}])
    best = Searcher(namespace).search(f"oil pressure fault {code.upper()}?", tuning=tuning).hits[0]
    assert (best.chunk_id, best.why.mapped_codes) == ("thermostat", (code,))


@pytest.mark.parametrize(
    ("query", "expected"), [("Zündkerzen", "de"), ("ZUNDKERZE wechseln", "de"), ("更换机油", "zh"), ("bujía", "es")]
)
def test_other_languages_match_by_keyword(namespace, manual, query, expected):
    other = {
        "de": ("Wartung", "Die Zündkerze ist mit dem Schlüssel zu wechseln."),
        "zh": ("保养", "每一百小时更换机油和滤清器。"),
        "es": ("Motor", "Cambie las bujías del motor cada año."),
    }
    shelve(namespace, other, "other")
    best = Searcher(namespace).search(query, tuning=Tuning().but(vector_weight=0)).hits[0]
    assert (best.chunk_id, best.coverage) == (expected, 1)


def test_questions_count_by_their_weight(namespace, manual):
    query = "Laying the engine up until spring?"
    add_questions(namespace=namespace, questions={manual["storage"]: ["How is a boat laid up until spring?"]})
    searcher = Searcher(namespace)
    assert ids(searcher.search(query, tuning=Tuning().but(question_weight=0)))[0] != "storage"
    best = searcher.search(query, tuning=Tuning().but(question_weight=5)).hits[0]
    assert (best.chunk_id, best.why.question) == ("storage", "How is a boat laid up until spring?")


def test_trials_save_nothing_and_embed_each_text_once(namespace, manual, embeddings):
    searcher, stored = Searcher(namespace), Embedding.objects.count()
    queries = ["winterize", "anode", "zinc"]
    before = searcher.search_many(queries)
    embeddings.texts.clear()
    recut = [Passage(c.title, c.text, chunk_id=c.chunk_id) for c in manual.values()]
    recut.append(Passage("Anode", "Scrape it.", chunk_id="anode"))
    for _ in range(2):
        tried = searcher.search_many(queries, tuning=WINTER, questions={"oil": ["Zinc?"]}, chunks={"manual": recut})
        assert [ids(found)[0] for found in tried] == ["storage", "anode", "oil"]
    assert len(embeddings.texts) == len(set(embeddings.texts)) <= 4
    assert (Embedding.objects.count(), Question.objects.count(), TuningVersion.objects.count()) == (stored, 0, 0)
    assert searcher.search_many(queries) == before


def test_nothing_to_search_needs_no_model(namespace, embeddings):
    embeddings.error = 500
    found = search("oil", namespace=namespace)
    assert (found.hits, found.missing_terms) == ([], ("oil",))


def test_an_overlong_query_is_refused(namespace):
    with pytest.raises(Refused, match="10,000 characters"):
        search("oil " * 3000, namespace=namespace)


def test_any_text_gives_distinct_hits_in_order(namespace, manual):
    searcher = Searcher(namespace)

    @given(st.lists(st.text(max_size=6) | st.sampled_from(["E", "102", "-", "/", ".", " ", "oil", "\0", "\ud800"])))
    def check(parts):
        hits = searcher.search("".join(parts), 7, tuning=WINTER).hits
        assert len({hit.chunk_id for hit in hits}) == (7 if "".join(parts).strip() else 0)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert all(0 <= hit.coverage <= 1 for hit in hits)

    check()
