"""A LoRA fine-tune on JSON Lines ends in files that PEFT and Transformers agree with us about."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers
from peft import AutoPeftModelForCausalLM
from safetensors.numpy import load_file

import reference
from cli import EXAMPLE, compile_model, run
from decoders import CONFIGS
from models import assert_close, gpt2_config, write_config

PROMPT = "The old man looked at the sea, and then he said to the boy"
FAMILIES = {
    # Stored as most published models are.
    "llama": (CONFIGS["llama"] | {"vocab_size": 640, "eos_token_id": 0}, torch.bfloat16),
    "gpt2": (gpt2_config(n_embd=45, initializer_range=0.15), torch.float32),
}


@pytest.fixture(scope="module", params=FAMILIES)
def tuned(request, tmp_path_factory):
    """A program, and the folder that has its base model and its trained adapter."""
    config, dtype = FAMILIES[request.param]
    folder = tmp_path_factory.mktemp("tuned")
    torch.manual_seed(0)
    peer_config = transformers.AutoConfig.from_pretrained(write_config(folder / "base", config))
    base = transformers.AutoModelForCausalLM.from_config(peer_config)
    base.to(dtype).save_pretrained(folder / "base")
    shutil.copy(EXAMPLE / "tokenizer.json", folder / "base")

    lines = [line for line in (EXAMPLE / "text.txt").read_text().splitlines() if line][:41]
    examples = [{"prompt": a, "completion": b} for a, b in pairwise(lines)]
    data = folder / "data.jsonl"
    data.write_text("".join(json.dumps(example) + "\n" for example in examples))

    options = {"batch": 2, "seq": 64, "lora_rank": 5, "lora_targets": "all-linear"}
    program = compile_model(folder / "base", folder / "a.rpx", **options)
    program.train(data, steps=6, lr=0.01, out=folder / "adapter")
    return program, folder


def check_agreement(program, peer, tmp_path, **weights):
    logits = tmp_path / "logits.safetensors"
    options = {"prompt": PROMPT, "max_tokens": 32, "ignore_eos": True, "logits": logits}
    ours = json.loads(run("generate", program.path, json=True, **options, **weights).stdout)
    prompt = torch.tensor([ours["prompt_ids"]])
    theirs = peer.generate(
        input_ids=prompt,
        attention_mask=torch.ones_like(prompt),
        max_new_tokens=32,
        do_sample=False,
        eos_token_id=None,
        return_dict_in_generate=True,
        output_logits=True,
    )
    assert ours["ids"] == theirs.sequences[0, -32:].tolist()
    assert_close(load_file(logits), {"logits": torch.cat(theirs.logits).numpy()}, tolerance=1e-4)
    return load_file(logits)["logits"]


@pytest.mark.filterwarnings("error:.*missing adapter keys")
def test_peft_loads_the_adapter_and_gives_our_logits(tuned, tmp_path):
    program, folder = tuned
    config = json.loads((folder / "adapter" / "adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == str((folder / "base").resolve())
    peer = AutoPeftModelForCausalLM.from_pretrained(folder / "adapter", dtype=torch.float32).eval()
    adapted = check_agreement(program, peer, tmp_path, adapter=folder / "adapter")

    # We load what PEFT saves, too.
    peer.save_pretrained(tmp_path / "theirs")
    assert (check_agreement(program, peer, tmp_path, adapter=tmp_path / "theirs") == adapted).all()

    plain = check_agreement(program, reference.load(folder / "base", torch.float32), tmp_path)
    assert np.abs(adapted[0] - plain[0]).max() > 0.1


def test_transformers_opens_the_merged_weights(tuned, tmp_path):
    program, folder = tuned
    run("merge", program.path, adapter=folder / "adapter", out=tmp_path / "merged")
    peer = reference.load(tmp_path / "merged", "auto")
    check_agreement(program, peer, tmp_path, adapter=folder / "adapter")


@pytest.mark.parametrize(
    ("schedule", "name", "ours", "theirs"),
    [
        ("constant", "constant_with_warmup", {}, {}),
        ("linear", "linear", {}, {}),
        ("cosine", "cosine_with_min_lr", {"final_lr": 1e-4}, {"min_lr": 1e-4}),
        (
            "wsd",
            "warmup_stable_decay",
            {"decay": 4},
            {"num_decay_steps": 4, "decay_type": "linear"},
        ),
    ],
)
def test_schedules(tuned, schedule, name, ours, theirs):
    program, folder = tuned
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1e-3)
    scheduler = transformers.get_scheduler(name, optimizer, 3, 12, scheduler_specific_kwargs=theirs)
    options = {"steps": 12, "lr": 1e-3, "warmup": 3, "schedule": schedule, **ours}
    for step in program.train(folder / "data.jsonl", **options).steps:
        assert step["lr"] == pytest.approx(scheduler.get_last_lr()[0], rel=1e-6)
        optimizer.step()
        scheduler.step()
