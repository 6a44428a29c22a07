"""How text and tensors become batches."""

import numpy as np
import pytest

from cli import EXAMPLE, tokenize
from models import IGNORED, assert_close, gradients, random_tokens, write_data
from tiny import BATCH, CONFIG, SEQ


@pytest.fixture
def losses_of(plain_program, tmp_path):
    """The loss of each batch under the initial weights, which tells batches apart."""

    def losses(steps, *, seed=None, **inputs):
        order = {"no_shuffle": True} if seed is None else {"seed": seed}
        data = write_data(tmp_path / "a.safetensors", **inputs)
        return plain_program.train(data, steps=steps, lr=0, **order).losses

    return losses


def test_tokenize(tmp_path):
    text = tmp_path / "a.txt"
    text.write_text("Take the rope, Owen.\n<|endoftext|>naïve 🙂", encoding="utf-8")
    # From Hugging Face's tokenizers library.
    expected = [51, 358, 259, 478, 11, 395, 13, 198, 639, 77, 64, 127, 107, 368, 220, 172, 253]
    assert tokenize(EXAMPLE, text) == [*expected, 247, 224]


def test_text_is_cut_into_consecutive_rows(plain_program, losses_of):
    text, steps = EXAMPLE / "text.txt", 3
    rows = np.reshape(tokenize(EXAMPLE, text)[: steps * BATCH * SEQ], (-1, SEQ))
    training = plain_program.train(text, steps=steps, lr=0, no_shuffle=True)
    assert training.losses == losses_of(steps, input_ids=rows)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "uint64"])
def test_any_integer_type(losses_of, dtype):
    tokens = random_tokens(CONFIG, BATCH, SEQ) % min(np.iinfo(dtype).max + 1, CONFIG["vocab_size"])
    assert losses_of(1, input_ids=tokens.astype(dtype)) == losses_of(1, input_ids=tokens)


def test_labels_default_to_the_inputs(losses_of):
    tokens = random_tokens(CONFIG, BATCH, SEQ)
    default = losses_of(1, input_ids=tokens)
    assert losses_of(1, input_ids=tokens, labels=tokens) == default
    assert losses_of(1, input_ids=tokens, labels=tokens[::-1]) != default


def test_ignored_labels_count_for_nothing(model, plain_program, tmp_path):
    """A row beside an ignored one has the same mean loss as that row twice."""
    kept, padding = random_tokens(CONFIG, 2, SEQ)
    twice = write_data(tmp_path / "twice.safetensors", input_ids=np.stack([kept, kept]))
    padded = write_data(
        tmp_path / "padded.safetensors",
        input_ids=np.stack([kept, padding]),
        labels=np.stack([kept, np.full(SEQ, IGNORED)]),
    )
    expected_loss, expected = gradients(plain_program, model, twice, tmp_path / "twice")
    loss, actual = gradients(plain_program, model, padded, tmp_path / "padded")
    assert loss == pytest.approx(expected_loss, rel=1e-6)
    assert_close(actual, expected, tolerance=1e-5)


def test_data_wraps_around(losses_of):
    losses = losses_of(6, input_ids=random_tokens(CONFIG, 3 * BATCH, SEQ))
    assert len(set(losses)) == 3
    assert losses[:3] == losses[3:]


def test_shuffling_visits_each_row_once_an_epoch(losses_of):
    steps = 8
    tokens = random_tokens(CONFIG, steps * BATCH, SEQ)
    in_order = losses_of(steps, input_ids=tokens)
    shuffled = losses_of(2 * steps, seed=1, input_ids=tokens)
    first, second = shuffled[:steps], shuffled[steps:]
    assert in_order != first != second
    assert losses_of(steps, seed=2, input_ids=tokens) != first
    for epoch in (first, second):
        assert sum(epoch) == pytest.approx(sum(in_order), rel=1e-6)
