"""Small tokenizers that are put together as each family's own is."""

import json

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SYMBOLS_AND_SPACE = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
LETTERS = r"[^\r\n\p{L}\p{N}]?\p{L}+"
LLAMA3 = "|".join([CONTRACTIONS, LETTERS, r"\p{N}{1,3}", SYMBOLS_AND_SPACE])
QWEN = "|".join([CONTRACTIONS, LETTERS, r"\p{N}", SYMBOLS_AND_SPACE])
SPECIAL = ["<unk>", "<s>", "</s>", "<|endoftext|>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
VOCABULARY = 1500


def starts_with_bos():
    return processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])


def byte_level(corpus, *splits, normalizer=None, frame=None, added=(), **options):
    tokenizer = Tokenizer(models.BPE(ignore_merges=options.pop("ignore_merges", False)))
    tokenizer.normalizer = normalizer
    options.setdefault("add_prefix_space", False)
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIAL,
        initial_alphabet=pre.ByteLevel.alphabet(),
        show_progress=False,
    )
    # Merges that span the rule's words make any difference in splitting show in the ids.
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.pre_tokenizer = pre.Sequence([*splits, pre.ByteLevel(**options)])
    tokenizer.post_processor = frame
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_tokens(list(added))
    return tokenizer


def byte_fallback(corpus, *, normalizer=None, pre_tokenizer=None, decoder=None, normalized=False):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    tokenizer.normalizer = norm.Replace(" ", "▁")
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=SPECIAL + BYTES,
        limit_alphabet=120,
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.post_processor = starts_with_bos()
    tokenizer.decoder = decoder or decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1, 0),
        ]
    )
    # Bytes belong to the vocabulary alone.
    description = json.loads(tokenizer.to_str())
    added = description["added_tokens"][: len(SPECIAL)]
    description["added_tokens"] = [token | {"normalized": normalized} for token in added]
    return Tokenizer.from_str(json.dumps(description))


def word_piece(corpus, normalizer, pre_tokenizer):
    tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.WordPieceTrainer(
        vocab_size=VOCABULARY, special_tokens=SPECIAL, limit_alphabet=200, show_progress=False
    )
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.decoder = decoders.WordPiece()
    return tokenizer


def legacy_spaces():
    return norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])


FAMILIES = {
    "llama3": lambda corpus: byte_level(
        corpus,
        pre.Split(Regex(LLAMA3), "isolated"),
        use_regex=False,
        ignore_merges=True,
        frame=processors.Sequence([processors.ByteLevel(), starts_with_bos()]),
    ),
    "qwen": lambda corpus: byte_level(
        corpus, pre.Split(Regex(QWEN), "isolated"), use_regex=False, normalizer=norm.NFC()
    ),
    "smollm2": lambda corpus: byte_level(corpus, pre.Digits(individual_digits=True)),
    "olmo": lambda corpus: byte_level(
        corpus,
        normalizer=norm.NFC(),
        added=[AddedToken(" " * spaces, normalized=True) for spaces in range(2, 25)],
    ),
    "olmo2": lambda corpus: byte_level(
        corpus, pre.Split(Regex(LLAMA3), "removed", invert=True), use_regex=False
    ),
    "llama2": lambda corpus: byte_fallback(corpus, normalizer=legacy_spaces(), normalized=True),
    "mistral": lambda corpus: byte_fallback(
        corpus, pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False)
    ),
    "bert": lambda corpus: word_piece(corpus, norm.BertNormalizer(), pre.BertPreTokenizer()),
}

OTHERS = {
    "flags": lambda corpus: byte_level(
        corpus,
        pre.Punctuation("contiguous"),
        pre.Split("e", "merged_with_previous"),
        add_prefix_space=True,
        normalizer=norm.Sequence([norm.NFKC(), norm.Lowercase()]),
        frame=processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        added=[
            AddedToken("done", lstrip=True, normalized=False),
            AddedToken("Größe", rstrip=True),
            AddedToken("say", single_word=True),
            AddedToken("b", lstrip=True, rstrip=True, single_word=True),
        ],
    ),
    "metaspace": lambda corpus: byte_fallback(
        corpus,
        normalizer=norm.Replace(Regex(" {2,}"), " "),
        pre_tokenizer=pre.Metaspace(),
        decoder=decoders.Metaspace(),
    ),
    "words": lambda corpus: word_piece(
        corpus, norm.NFKD(), pre.Sequence([pre.Whitespace(), pre.Digits()])
    ),
}
