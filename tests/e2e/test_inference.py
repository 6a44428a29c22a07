"""`eval` and `generate`: by themselves, between training steps, and with adapters."""

import json
import math
import re

import numpy as np
import pytest
from safetensors.numpy import load_file

from cli import BIN, SIMULATED, compile_model, evaluate, needs_simulator, refusal, run
from models import (
    IGNORED,
    assert_close,
    assert_same_bits,
    random_tokens,
    random_weights,
    read_weights,
    write_data,
    write_model,
)
from tiny import CONFIG, ROWS, SEQ, SHAPE

PROMPT = "The old man"


def generate(program, **options):
    return json.loads(run("generate", program.path, json=True, **options).stdout)


def spell_ids(ids):
    return ",".join(map(str, ids))


def test_eval_is_the_mean_over_all_labels_without_dropout(program, plain_program, tmp_path):
    tokens = random_tokens(CONFIG, ROWS, SEQ)
    labels = tokens.copy()
    # Uneven rows, and a whole batch with nothing to count.
    for row, kept in enumerate([33, 2, 0, 0, 9, 20, 5]):
        labels[row, kept:] = IGNORED
    data = write_data(tmp_path / "a.safetensors", input_ids=tokens, labels=labels)
    counts = (labels[:, 1:] != IGNORED).sum(axis=1)

    # Each row that has labels as a batch of its own, in steps that change nothing.
    twice = np.repeat(np.flatnonzero(counts), 2)
    rows = write_data(tmp_path / "b.safetensors", input_ids=tokens[twice], labels=labels[twice])
    losses = plain_program.train(rows, lr=0, no_shuffle=True).losses

    result = evaluate(program.path, data)
    assert result["loss"] == pytest.approx(np.average(losses, weights=counts[counts > 0]), rel=1e-6)
    assert result["perplexity"] == pytest.approx(math.exp(result["loss"]))
    assert (result["labels"], result["rows"]) == (counts.sum(), ROWS)
    assert evaluate(program.path, data, batches=1)["labels"] == counts[:2].sum()
    assert f"{result['loss']:.6f}" in run("eval", program.path, data=data).stdout


def test_the_cache_gives_the_logits_that_eval_scores(program, tmp_path):
    prompt, logits = random_tokens(CONFIG, 1, 20)[0].tolist(), tmp_path / "logits.safetensors"
    result = generate(
        program, prompt_ids=spell_ids(prompt), temperature=1, ignore_eos=True, logits=logits
    )
    assert (len(result["ids"]), result["stop"]) == (SEQ - len(prompt), "context")

    rows = load_file(logits)["logits"].astype(np.float64)
    losses = np.log(np.exp(rows).sum(axis=1)) - rows[np.arange(len(rows)), result["ids"]]
    data = write_data(
        tmp_path / "a.safetensors",
        input_ids=np.array([prompt + result["ids"]]),
        labels=np.array([[IGNORED] * len(prompt) + result["ids"]]),
    )
    assert evaluate(program.path, data)["loss"] == pytest.approx(losses.mean(), rel=1e-5)


def test_sampling_follows_the_seed_and_streams_the_same_text(program):
    options = {"prompt": PROMPT, "max_tokens": 12, "ignore_eos": True}
    greedy = generate(program, **options)
    assert (len(greedy["ids"]), greedy["stop"]) == (12, "max_tokens")
    assert generate(program, **options, top_k=1, seed=5) == greedy
    assert generate(program, **options, top_p=0) == greedy
    drawn = generate(program, **options, temperature=1, seed=1)
    assert generate(program, **options, temperature=1, seed=1, threads=1) == drawn
    assert generate(program, **options, temperature=1, seed=2)["ids"] != drawn["ids"]
    assert run("generate", program.path, **options).stdout == greedy["text"] + "\n"


def test_generation_stops_at_the_end_of_text(program, tmp_path):
    # With a last norm that is all bias, the model always predicts the token of that embedding.
    weights = random_weights(CONFIG)
    weights["transformer.ln_f.weight"][:] = 0
    weights["transformer.ln_f.bias"][:] = weights["transformer.wte.weight"][CONFIG["eos_token_id"]]
    result = generate(program, prompt=PROMPT, weights=write_model(tmp_path, CONFIG, weights))
    assert (result["ids"], result["text"], result["stop"]) == ([0], "", "end_of_text")


def test_bad_prompts_are_refused(program):
    assert "--prompt" in refusal("generate", program.path)
    assert "no tokens" in refusal("generate", program.path, prompt="")
    assert "--seq" in refusal("generate", program.path, prompt=PROMPT * SEQ)
    assert "0 to 639" in refusal("generate", program.path, prompt_ids="1,640")
    assert "--top-p" in refusal("generate", program.path, prompt=PROMPT, top_p=2)


def test_evaluating_and_sampling_do_not_change_the_trained_bits(program, data, tmp_path):
    options = {"data": data, "steps": 5, "lr": 1e-2, "json": True}
    run("train", program.path, **options, out=tmp_path / "plain")
    watch = {"validation_data": data, "validate_every": 2, "sample_every": 1, "sample_tokens": 8}
    result = run(
        "train", program.path, **options, **watch, sample_prompt=PROMPT, out=tmp_path / "out"
    )
    assert_same_bits(read_weights(tmp_path / "out"), read_weights(tmp_path / "plain"))

    steps = [json.loads(line) for line in result.stdout.splitlines()]
    assert [step["step"] for step in steps if "validation_loss" in step] == [2, 4, 5]
    final = evaluate(program.path, data, weights=tmp_path / "out")
    assert steps[-1]["validation_loss"] == pytest.approx(final["loss"], rel=1e-8)
    text = generate(program, prompt=PROMPT, max_tokens=8, weights=tmp_path / "out")["text"]
    shown = re.sub(r"[\x00-\x09\x0b-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", text)
    assert result.stderr.count(": sample: ") == 5
    assert f"step 5: sample: {PROMPT}{shown}\n" in result.stderr


def test_an_adapter_comes_back_in_every_form(model, program, data, tmp_path):
    adapted = compile_model(model, tmp_path / "a.rpx", **SHAPE, lora_rank=3)
    options = {"steps": 4, "lr": 0.03}
    trained = adapted.train(data, **options, validation_data=data, out=tmp_path / "adapter")
    loss = trained.steps[-1]["validation_loss"]
    assert loss < evaluate(program.path, data)["loss"] - 0.01
    assert not (tmp_path / "adapter" / "model.safetensors").exists()
    for option in ("adapter", "weights"):
        again = evaluate(adapted.path, data, **{option: tmp_path / "adapter"})
        assert again["loss"] == pytest.approx(loss, rel=1e-8)

    adapted.train(data, **options, stop_after=2, merge=True, out=tmp_path / "merged")
    adapted.train(data, resume=tmp_path / "merged", out=tmp_path / "merged")
    run("merge", adapted.path, adapter=tmp_path / "adapter", out=tmp_path / "later")
    merged, original = read_weights(tmp_path / "merged"), read_weights(model)
    assert_same_bits(read_weights(tmp_path / "later"), merged)
    changed = {name for name in original if merged[name].tobytes() != original[name].tobytes()}
    assert changed == {f"transformer.h.{layer}.attn.c_attn.weight" for layer in (0, 1)}
    evaluation = evaluate(program.path, data, weights=tmp_path / "merged")
    assert evaluation["loss"] == pytest.approx(loss, 1e-5)

    assert "--lora-rank 3" in refusal("eval", program.path, data=data, adapter=tmp_path / "adapter")
    report = json.loads(run("inspect", adapted.path, json=True).stdout)
    assert (report["adapter"]["rank"], report["context_tokens"]) == (3, SEQ)
    assert "frozen f32 parameter" in run("inspect", adapted.path).stdout


@needs_simulator
def test_a_simulated_gpu_agrees_with_the_cpu(model, data, tmp_path):
    results = {}
    for target in ("cpu", "cuda"):
        tool = SIMULATED if target == "cuda" else [BIN / "reprise"]
        options = {**SHAPE, "lora_rank": 3, "accumulate": 2, "optimizer": "sgd", "target": target}
        program = compile_model(model, tmp_path / f"{target}.rpx", **options)
        out, logits = tmp_path / target, tmp_path / f"{target}.safetensors"
        watch = {
            "validation_data": data,
            "validation_batches": 1,
            "validate_every": 1,
            "json": True,
        }
        training = run(
            "train", program.path, tool=tool, data=data, steps=2, lr=1, merge=True, out=out, **watch
        )
        prompt = {"prompt_ids": spell_ids(range(18)), "max_tokens": 3}
        run("generate", program.path, tool=tool, weights=out, logits=logits, **prompt)
        losses = [json.loads(line)["validation_loss"] for line in training.stdout.splitlines()]
        results[target] = read_weights(out) | load_file(logits) | {"losses": np.array(losses)}
    assert_close(results["cuda"], results["cpu"], tolerance=1e-4)
