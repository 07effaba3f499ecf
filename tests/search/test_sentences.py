import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fgkg.search.sentences import understand


@pytest.mark.parametrize(
    ("sentence", "understood"),
    [
        ("A black jacket over a floral dress", "black jacket over floral dress"),
        ("a floral dress under a black jacket", "black jacket over floral dress"),
        ("jacket with pockets over shirt", "jacket with pocket over shirt"),
        ("a striped t-shirt over gray trousers", "stripe classic top above grey pants"),
        ("black and white top and red shoes", "black and white top, red shoe"),
        ("a dress in red or blue", "red or blue dress"),
        ("hooded jacket or coat", "jacket or coat with hood"),
        ("pockets on a coat", "coat with pocket"),
        ("sequin dress with long sleeves", "wrist-length dress with sequin"),
        ("puff sleeve wrap dress", "wrap dress with puff sleeve"),
        ("dress without a belt", "dress, no belt"),
        ("coat without pockets and hood and a red bag", "coat without pocket and hood, red bag"),
        ("a skirt that is not black or white", "non-black non-white skirt"),
        ("dress without stripes", "non-stripe dress"),
        ("something red", "red garment"),
        ("shorts", "shorts"),
        ("a skirt and a top", "skirt, top"),
        ("short dress", "dress; by embedding: short"),
        ("boho dress for a tea party", "dress; by embedding: boho tea party"),
    ],
)
def test_words_are_bound_to_their_own_garment(sentence, understood):
    assert understand(sentence).describe() == understood


def test_what_is_denied_stays_out_of_the_embedding():
    understanding = understand("boho dress, not formal, without a leather belt")
    assert understanding.affirmed == "boho dress"
    assert understanding.other_words == ["boho"]


def test_a_word_narrower_than_the_ontology_is_noted():
    assert understand("navy sneakers and gray trousers").finer_words == ["navy", "sneakers"]


def test_a_users_own_category_is_a_noun():
    assert understand("red kimonos", ["kimono"]).graph.objects[0].category == ["kimono"]


WORDS = (
    "a and or , with without not no over under above below for two in red black floral wrap hooded beltless "
    "boho jacket dress shoes pocket sleeves outerwear long puff"
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=14))
def test_any_order_of_words_gives_a_valid_graph(words):
    graph = understand(" ".join(words)).graph
    assert graph.in_ontology().relations == graph.relations
