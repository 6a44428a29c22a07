"""What a release wrote on several ranks must open in every later one.

golden/v2 was written by the first release of sharded checkpoints, and never changes. Its models and
data are those of golden/v1:

    reprise compile MODEL --seq 8 --dropout 0 --parallel fsdp=2,tp=2 --no-generate \\
        --max-threads 1 --target TARGET -o NAME.rpx
    mpirun -n 4 reprise train x86_64.rpx --data DATA --steps 2 --lr 0.01 --out checkpoint

    reprise compile v1/lora/llama.json --seq 8 --lora-rank 2 --parallel fsdp=2 -o lora.rpx
    mpirun -n 2 reprise train lora.rpx --data DATA --steps 2 --lr 0.1 --out adapter

losses.json has the losses of four steps of each training.
"""

import json
import platform

import pytest

from cli import GOLDEN, compile_model
from ranks import needs_mpi, train_ranks

FOLDER = GOLDEN / "v2"
DATA = GOLDEN / "v1" / "data.safetensors"
LOSSES = json.loads((FOLDER / "losses.json").read_text())


@needs_mpi
def test_a_stored_program_resumes_its_checkpoint():
    program = FOLDER / f"{platform.machine()}.rpx"
    losses = train_ranks(4, program, DATA, steps=4, resume=FOLDER / "checkpoint")
    assert losses == pytest.approx(LOSSES["checkpoint"][2:], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("checkpoint", FOLDER / "checkpoint", {"dropout": 0}),
        ("adapter", GOLDEN / "v1" / "lora" / "llama.json", {"lora_rank": 2}),
    ],
    ids=["checkpoint", "adapter"],
)
def test_a_stored_checkpoint_resumes_on_one_rank(tmp_path, name, model, options):
    program = compile_model(model, tmp_path / "a.rpx", batch=2, seq=8, no_generate=True, **options)
    losses = program.train(DATA, steps=4, resume=FOLDER / name).losses
    assert losses == pytest.approx(LOSSES[name][2:], rel=1e-5)
