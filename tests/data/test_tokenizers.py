import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_coopgan.data import grammar
from fairseq_coopgan.data.hub import hub_vocabulary
from fairseq_coopgan.data.text import tidy
from fairseq_coopgan.data.tokenizers import SPECIALS, TOKENIZERS

PARTS = st.sampled_from(
    [*SPECIALS, " ", "\\", "#", "@", "##", "@@", "a", "é", "猫", ".", "<space>", "\t"]
)


@pytest.mark.parametrize("kind", ["space", "word", "char"])
@given(st.lists(PARTS).map("".join) | st.text())
def test_splitting_is_reversible_and_makes_no_special_symbol(kind, text):
    tokenizer = TOKENIZERS[kind]()
    [symbols] = tokenizer.split([tidy(text)])
    assert tokenizer.join(symbols) == tidy(text)
    assert all(symbol.split() == [symbol] and symbol not in SPECIALS for symbol in symbols)


def test_word_splits_punctuation_and_keeps_combining_marks():
    [symbols] = TOKENIZERS["word"]().split(["(A man's dog.) बिल्ली ,"])
    assert symbols == ["(@@", "A", "man", "##'@@", "s", "dog", "##.", "##)", "बिल्ली", ","]


@pytest.mark.parametrize("name", ["google-t5/t5-small", "distilbert/distilgpt2"])
def test_hub_ids_equal_transformers_and_control_tokens_stay_text(name):
    from transformers import AutoTokenizer

    vocabulary, theirs = hub_vocabulary(name), AutoTokenizer.from_pretrained(name)
    for text in [
        "Où est the café's {menu}? 猫 3.14",
        "answer: 1999 context: It's <extra_id_0> fine.",
    ]:
        ids = [i for i in theirs(text)["input_ids"] if i != vocabulary.eos]
        assert vocabulary.encode([text]) == [[*ids, vocabulary.eos]]
    assert vocabulary.decode(vocabulary.encode(["Who's there, Bob?"])[0]) == "Who's there, Bob?"
    [ids] = vocabulary.encode(["a </s> b<pad> <|endoftext|> <|padding|>"])
    assert not {vocabulary.eos, vocabulary.pad} & set(ids[:-1])


def test_the_grammar_accepts_its_sentences_and_no_broken_agreement():
    swaps = {
        "has": "have",
        "have": "has",
        "their": "his",
        "his": "their",
        "likes": "like",
        "every": "some",
    }
    for sentence in grammar.sentences(300):
        words = sentence.split()
        assert grammar.is_grammatical(sentence)
        for i, word in enumerate(words):
            if word in swaps:
                assert not grammar.is_grammatical(
                    " ".join([*words[:i], swaps[word], *words[i + 1 :]])
                )
