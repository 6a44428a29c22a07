"""Token ids equal those of Hugging Face's tokenizers library."""

import random

import pytest
from tokenizers import Regex, Tokenizer, models
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from cli import EXAMPLE, run
from tokenizer_shapes import FAMILIES, OTHERS

TEXTS = {
    "prose": (EXAMPLE / "text.txt").read_text(),
    "contractions": "I'm sure they'll say it's O'Neill's, but WE'VE not; 'twas ''quoted'' 's.",
    "numbers": "3.14159 1,000,000 2nd 0x7fFF ١٢٣ ½ x² Ⅻ 1e-5",
    "code": 'def f(x):\n\tif x<=0 and y!=[]:\n        return {"a": x**2}  # done\n\n\nint *p=&q;',
    "scripts": "Größe naïve Ελληνικά Привет, мир שלום مرحبا नमस्ते สวัสดี 你好。こんにちは 안녕",
    "emoji": "🙂🙂 👩\u200d👩\u200d👧 👍🏽 🇳🇴 ❤\ufe0f done",
    "combining marks": "e\u0301 a\u0308\u0323 \u0301alone \u1100\u1161\u11a8\u11a7",
    "odd cases": "İ ﬁ \u212b it'\u017f ẞ ΔΣ",
    "white space": "  a  b   \n\n c\r\n\r\nd\t\te \u00a0f\u2003g\u3000 h\u2028i\x85j\x0b\x0ck   ",
    "almost white space": "a \u180e b \u200b c \ufeff d \x1c\x1f e \x01 f \x7f",
    "special tokens": "a<|endoftext|>b <|endoftext|> c<|endoftext|><|endoftext|><|end <s> a</s>▁",
}
LONG_RUNS = "".join(character * 5000 for character in "a =\n7é\u0301 ")
MEGABYTE = 10**6


def fragments(seed, least_bytes):
    """Bits of all the texts, which meet in every way, and now and then any character at all."""
    rng = random.Random(seed)
    sources = list(TEXTS.values())
    while least_bytes > 0:
        text = rng.choice(sources)
        start = rng.randrange(len(text))
        fragment = text[start : start + rng.randint(1, 20)]
        if rng.random() < 0.02:
            fragment = chr(rng.randrange(1, 0x3400))
        least_bytes -= len(fragment.encode())
        yield fragment


@pytest.fixture(scope="module")
def corpus():
    return list(fragments(1, 100_000))


def assert_same(tokenizer, folder, text, *, decodes=True):
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "a.txt").write_bytes(text.encode())
    (expected,) = (encoding.ids for encoding in tokenizer.encode_batch_fast([text]))
    listed = run("tokenize", folder, folder / "a.txt", special_tokens=True).stdout
    ids = [int(line) for line in listed.splitlines()]
    # pytest would take minutes to compare lists of this length.
    pairs = enumerate(zip([*ids, None], [*expected, None], strict=False))
    if (at := next((i for i, (ours, theirs) in pairs if ours != theirs), None)) is not None:
        around = slice(max(at - 5, 0), at + 5)
        spell = tokenizer.id_to_token
        assert list(map(spell, ids[around])) == list(map(spell, expected[around]))
    assert len(ids) == len(expected)
    if decodes:
        # From the second token on, so that the text starts with a word.
        ids = ids[1:5000]
        (folder / "ids.txt").write_text(str(ids))
        decoded = run("tokenize", folder, folder / "ids.txt", decode=True).stdout
        wanted = tokenizer.decode(ids, skip_special_tokens=False)
        # Reading the output changes its line ends, and the last character may be cut.
        wanted = wanted.replace("\r\n", "\n").replace("\r", "\n")
        assert decoded[:-10] == wanted[: len(decoded) - 10]


def mixed_text(least_bytes):
    return "".join([*TEXTS.values(), *fragments(0, least_bytes), LONG_RUNS])


@pytest.fixture(scope="module")
def megabyte():
    return mixed_text(MEGABYTE)


def test_gpt2(gpt2, megabyte, tmp_path):
    assert_same(Tokenizer.from_file(str(gpt2 / "tokenizer.json")), tmp_path, megabyte)


@pytest.mark.parametrize("family", FAMILIES)
def test_families(family, corpus, megabyte, tmp_path):
    assert_same(FAMILIES[family](corpus), tmp_path, megabyte)


@pytest.mark.parametrize("name", OTHERS)
def test_other_components(name, corpus, tmp_path):
    assert_same(OTHERS[name](corpus), tmp_path, mixed_text(MEGABYTE // 5))


# Unicode's planes 0 and 1, and the places in the others where ranges of characters end.
CODE_POINTS = [
    *range(1, 0x3410),
    *range(0x4DB0, 0x4E10),
    *range(0x9FF0, 0xAC80),
    *range(0xD780, 0xD800),
    *range(0xF8F0, 0x14700),
    *range(0x16100, 0x17010),
    *range(0x18CC0, 0x18E00),
    *range(0x1AFF0, 0x1FC00),
    *(end + step for end in (0x2A6DF, 0x2B739, 0x2B81F, 0x2B91F, 0x2CEAF) for step in (0, 1)),
    *(end + step for end in (0x2EE5D, 0x2FA1F, 0x323AF, 0xE007F, 0xE01EF) for step in (0, 1)),
]
RULES = {
    "letters": (None, pre.Split(Regex(r"\p{L}"), "removed")),
    "numbers and marks": (None, pre.Split(Regex(r"[\p{N}\p{M}\s]"), "removed")),
    "digits": (None, pre.Digits()),
    "punctuation": (None, pre.Punctuation("removed")),
    "bert": (norm.BertNormalizer(), None),
    "nfkc": (norm.NFKC(), None),
}


@pytest.mark.parametrize("rule", RULES)
def test_every_character(rule, tmp_path):
    """Each character stands between marks that it might combine or change places with."""
    around = "{}|" if rule == "digits" else "{}" if RULES[rule][1] else "a\u0345{}\u0334\u0301"
    vocabulary = {spelling: i for i, spelling in enumerate(sorted(pre.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.normalizer, split = RULES[rule]
    # The space before each piece shows where the text was split.
    spelling = pre.ByteLevel(add_prefix_space=True, use_regex=False)
    tokenizer.pre_tokenizer = pre.Sequence([split, spelling] if split else [spelling])
    text = "".join(around.format(chr(code_point)) for code_point in CODE_POINTS)
    assert_same(tokenizer, tmp_path, text, decodes=False)
