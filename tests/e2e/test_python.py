"""The Python package, held against the command line."""

import json
import signal
import threading

import numpy as np
import pytest
from safetensors.numpy import load_file

import reprise
from cli import EXAMPLE, plan, run, tokenize
from models import EMBEDDING, assert_same_bits, read_weights
from tiny import BATCH, CONFIG, ROWS, SEQ, SHAPE


@pytest.fixture
def ids(data):
    return load_file(data)["input_ids"]


def test_it_compiles_and_trains_as_the_command_line_does(model, program, data, ids, tmp_path):
    compiled = reprise.compile(model, tmp_path / "a.rpx", **SHAPE)
    assert compiled.plan["peak_bytes"] == program.report["peak_bytes"]
    with reprise.Model(compiled, learning_rate=0.01, schedule="cosine", seed=3) as trained:
        steps = trained.train({"input_ids": ids}, steps=4, out=tmp_path / "a")
        weights = trained.read_weights()
    expected = program.train(data, steps=4, lr=0.01, schedule="cosine", seed=3, out=tmp_path / "b")
    assert [step.loss for step in steps] == list(np.float32(expected.losses))
    assert_same_bits(read_weights(tmp_path / "a"), read_weights(tmp_path / "b"))
    assert_same_bits(weights, read_weights(tmp_path / "b"))


def test_it_plans_and_tunes(model):
    options = {**SHAPE, "lora_rank": 2, "lora_targets": ["c_attn", "c_fc"]}
    assert reprise.plan(model, **options)["peak_bytes"] == plan(model, **options)["peak_bytes"]
    expected = json.loads(run("tune", model, **SHAPE, json=True).stdout)["frontier"]
    frontier = reprise.tune(model, **SHAPE)["frontier"]
    assert [point["peak_bytes"] for point in frontier] == [
        point["peak_bytes"] for point in expected
    ]


class Foreign:
    """An array of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_any_array_gives_the_same_step(program, ids):
    batch = ids[:BATCH]
    read_only = batch.copy()
    read_only.flags.writeable = False
    forms = [
        batch,
        batch.tolist(),
        batch.astype(">u2"),
        read_only,
        Foreign(np.asfortranarray(batch)),
    ]
    loaded = reprise.Program(program.path.read_bytes())
    assert len({reprise.Model(loaded).step({"input_ids": form}) for form in forms}) == 1


def test_it_predicts_evaluates_and_generates(adapter_program, data, ids):
    model = reprise.Model(adapter_program.path)
    assert model.program.tensors["input_ids"] == reprise.TensorInfo((BATCH, SEQ), "int32", "input")
    logits = model.forward({"input_ids": ids})
    assert logits.shape == (ROWS, SEQ, CONFIG["vocab_size"])
    assert model.generate(ids[-1, :5], max_tokens=1).ids == [logits[-1, 4].argmax()]

    def ask(command, **options):
        return json.loads(run(command, adapter_program.path, json=True, **options).stdout)

    assert model.evaluate(data).loss == ask("eval", data=data)["loss"]
    pieces = []
    drawn = {"max_tokens": 9, "top_k": 5, "seed": 1}
    generation = model.generate("The", **drawn, on_token=lambda _, text: pieces.append(text))
    assert generation.ids == ask("generate", prompt="The", **drawn)["ids"]
    assert generation.text.startswith("".join(pieces))
    assert len(pieces) == len(generation.ids)


def test_a_text_leaves_nothing_behind_for_the_next(program):
    """A random model's tokens often end in the middle of a character."""

    def continuation(model, seed):
        return model.generate("The", max_tokens=3, temperature=1, seed=seed)

    def give_up(*_):
        raise InterruptedError

    used = reprise.Model(program.path)
    for seed in range(20):
        with pytest.raises(InterruptedError):
            used.generate("The", temperature=1, seed=100 + seed, on_token=give_up)
        assert continuation(used, seed) == continuation(reprise.Model(used.program), seed)


def test_it_tokenizes(program, model):
    text = (EXAMPLE / "text.txt").read_text()
    tokenizer = reprise.Tokenizer(reprise.Program(program.path))
    assert tokenizer.encode(text) == tokenize(model, EXAMPLE / "text.txt")
    assert reprise.Tokenizer(model).decode(tokenizer.encode(text)) == text


def test_tenants_share_a_base_and_resume(adapter_program, model, ids, tmp_path):
    base, pool = reprise.Model(adapter_program.path), reprise.Pool(2)
    batch = {"input_ids": ids[:BATCH]}
    first = reprise.Model(base.program, base=base, pool=pool, learning_rate=0.01)
    first.step(batch)
    first.save(tmp_path / "a")
    second = reprise.Model(base.program, base=base, pool=pool, checkpoint=tmp_path / "a")
    base.close()
    assert second.step(batch) == first.step(batch)
    assert second.steps_done == 2
    np.testing.assert_array_equal(second.read_weight(EMBEDDING), read_weights(model)[EMBEDDING])


def test_errors_are_exceptions(program, model, ids, tmp_path):
    with pytest.raises(reprise.OutOfMemoryError, match="--budget"):
        reprise.compile(model, tmp_path / "a.rpx", budget="1MiB")
    with pytest.raises(reprise.BadInputError, match="--bach"):
        reprise.plan(model, bach=2)
    with pytest.raises(reprise.BadInputError, match=r"absent\.rpx"):
        reprise.Model(tmp_path / "absent.rpx")
    with pytest.raises(reprise.BadInputError, match="threads"):
        reprise.Model(program.path, threads=2**32 + 1)
    with reprise.Model(program.path) as opened, pytest.raises(ValueError, match="input_ids"):
        opened.step({"input_ids": ids[:BATCH, :-1]})
    with pytest.raises(reprise.BadInputError, match="closed"):
        opened.step({"input_ids": ids[:BATCH]})
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def interruptible():
    """A shell's background jobs start with SIGINT ignored."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_saves_and_raises(program, data, tmp_path):
    def interrupt(step):
        if step.step == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        reprise.Model(program.path).train(data, steps=99, out=tmp_path / "a", on_step=interrupt)
    assert reprise.Model(program.path, checkpoint=tmp_path / "a").steps_done == 2


def test_another_thread_runs_meanwhile_and_cancels(program, data):
    model = reprise.Model(program.path)
    threading.Timer(0.2, model.cancel).start()
    with pytest.raises(reprise.CancelledError):
        model.train(data, steps=10**9)
    assert np.isfinite(model.evaluate(data).loss)
