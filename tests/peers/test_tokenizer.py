"""Token ids equal those of Hugging Face's tokenizers library."""

import random

import pytest
from tokenizers import Tokenizer

from cli import EXAMPLE, tokenize

TEXTS = {
    "prose": (EXAMPLE / "text.txt").read_text(),
    "contractions": "I'm sure they'll say it's O'Neill's, but WE'VE not; 'twas ''quoted'' 's.",
    "numbers": "3.14159 1,000,000 2nd 0x7fFF ١٢٣ ½ x² Ⅻ 1e-5",
    "code": 'def f(x):\n\tif x<=0 and y!=[]:\n        return {"a": x**2}  # done\n\n\nint *p=&q;',
    "scripts": "Größe naïve Ελληνικά Привет, мир שלום مرحبا नमस्ते สวัสดี 你好。こんにちは 안녕",
    "emoji": "🙂🙂 👩\u200d👩\u200d👧 👍🏽 🇳🇴 ❤\ufe0f done",
    "combining marks": "e\u0301 a\u0308\u0323 \u0301alone",
    "white space": "  a  b   \n\n c\r\n\r\nd\t\te \u00a0f\u2003g\u3000 h\u2028i\x85j\x0b\x0ck   ",
    "almost white space": "a \u180e b \u200b c \ufeff d \x1c\x1f e \x01 f \x7f",
    "special tokens": "one<|endoftext|>two <|endoftext|> three<|endoftext|><|endoftext|><|end",
    "long runs": "a" * 5000 + " " * 5000 + "=" * 5000 + "\n" * 5000 + "7" * 5000,
}


def shuffled_fragments():
    """Enough text that a reader which works in blocks must cut inside words and characters."""
    rng = random.Random(0)
    sources = [text for name, text in TEXTS.items() if name != "long runs"]
    fragments = []
    for text in rng.choices(sources, k=150_000):
        start = rng.randrange(len(text))
        fragments.append(text[start : start + rng.randint(1, 20)])
    return "".join(fragments)


@pytest.fixture(params=["gpt2", "example"])
def folder(request, gpt2):
    return gpt2 if request.param == "gpt2" else EXAMPLE


@pytest.mark.parametrize("name", [*TEXTS, "fragments"])
def test_ids(folder, tmp_path, name):
    text = shuffled_fragments() if name == "fragments" else TEXTS[name]
    (tmp_path / "a.txt").write_bytes(text.encode())
    expected = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    assert tokenize(folder, tmp_path / "a.txt") == expected
