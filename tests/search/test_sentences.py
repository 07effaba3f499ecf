import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from search.meanings import mistakes, read_set

from fgkg.domain.ontology import COLORS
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
        ("short dress", "dress; other words: short"),
        ("boho dress for a tea party", "dress; other words: boho tea party"),
    ],
)
def test_words_are_bound_to_their_own_garment(sentence, understood):
    assert understand(sentence).describe() == understood


def test_the_development_sentences_are_understood():
    wrong = {sentence: mistakes(sentence, meaning) for sentence, meaning in read_set("development")}
    assert {sentence: found for sentence, found in wrong.items() if found} == {}


def test_a_wrong_meaning_is_noticed():
    assert mistakes("red dress under $5", "dress: blue ?floral") == [
        "lacks dress.blue",
        "adds <5",
        "adds dress.red",
    ]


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
    "boho jacket dress shoes pocket sleeves outerwear long puff isn't non free but tie top front pattern "
    "men's $30 3/4 something jeans size"
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=14))
def test_any_order_of_words_gives_a_valid_graph(words):
    graph = understand(" ".join(words)).graph
    assert graph.in_ontology().relations == graph.relations


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(max_size=60))
def test_any_text_is_read(text):
    understand(text).graph.in_ontology()


DENIALS = [
    "not",
    "that isn't",
    "that's not",
    "but not",
    ", no",
    "without",
    "except",
    ", anything but",
    "other than",
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from(["dress", "jacket", "shorts", "scarf", "bag"]),
    st.permutations(COLORS),
    st.sampled_from(DENIALS),
    st.sampled_from(["", "men's ", "I need a ", "show me "]),
    st.sampled_from([str, str.upper, str.title]),
)
def test_a_denied_colour_is_never_wanted(category, colors, denial, opening, case):
    query = understand(case(f"{opening}{colors[0]} {category} {denial} {colors[1]}"))
    (wanted,) = query.graph.objects
    assert (wanted.category, wanted.color, wanted.not_colors) == ([category], colors[:1], colors[1:2])
    assert colors[1] not in query.affirmed.split()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.integers(1, 10**7).map(lambda cents: cents / 100),
    st.sampled_from(["${}", "{} €", "£ {}", "{} dollars", "EUR {}", "{}usd"]),
    st.sampled_from(["under {}", "no more than {}", "{} or less", "max {}", "for less than {}", "<{}"]),
    st.sampled_from(["red dress {}", "{} red dress", "red dress, {}!"]),
    st.booleans(),
)
def test_a_price_is_read_however_it_is_written(price, amount, limit, sentence, european):
    number = f"{price:,.2f}".translate(str.maketrans(",.", ".,") if european else {})
    query = understand(sentence.format(limit.format(amount.format(number))))
    assert (query.graph.describe(), query.other_words) == ("red dress", [])
    assert (query.min_price, query.max_price) == (None, price)
