"""Programs and checkpoints of an ONNX model must open in every later release.

golden/v2/onnx was written by the first release that read ONNX, and never changes. Its model keeps
one weight as external data and another as f16, and has the buffers of a batch norm:

    reprise compile model.onnx --batch 4 --max-threads 1 --target TARGET -o NAME.rpx
    reprise train x86_64.rpx --data data.safetensors --steps 2 --lr 0.01 --out checkpoint

TARGET is cpu:x86-64 or cpu:arm64. losses.json has the losses of four steps of that training; ONNX
Runtime gives the first.
"""

import json
import platform

import pytest

from cli import GOLDEN, Program, compile_model, evaluate

FOLDER = GOLDEN / "v2" / "onnx"
DATA = FOLDER / "data.safetensors"
STORED = Program(FOLDER / f"{platform.machine()}.rpx", {})
LOSSES = json.loads((FOLDER / "losses.json").read_text())


def test_a_stored_program_trains_and_writes_its_model_back(tmp_path):
    losses = STORED.train(DATA, steps=2, lr=0.01, weights=FOLDER, out=tmp_path).losses
    assert losses == pytest.approx(LOSSES[:2], rel=1e-5)

    def loss_of(folder):
        # With no safetensors beside it, the weights can only come from the model.
        alone = tmp_path / f"alone-{folder.name}"
        alone.mkdir()
        for name in ("model.onnx", "weights.bin"):
            (alone / name).write_bytes((folder / name).read_bytes())
        return evaluate(STORED.path, DATA, weights=alone)["loss"]

    trained = loss_of(FOLDER / "checkpoint")
    assert loss_of(tmp_path) == pytest.approx(trained, rel=1e-5)
    assert loss_of(FOLDER) != pytest.approx(trained, rel=1e-2)


@pytest.mark.parametrize("is_new", [False, True], ids=["stored program", "new program"])
def test_a_stored_checkpoint_resumes(tmp_path, is_new):
    program = (
        compile_model(FOLDER / "model.onnx", tmp_path / "a.rpx", batch=4) if is_new else STORED
    )
    losses = program.train(DATA, steps=4, resume=FOLDER / "checkpoint").losses
    assert losses == pytest.approx(LOSSES[2:], rel=1e-5)
