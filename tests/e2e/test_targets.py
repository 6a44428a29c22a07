"""A program runs on every processor that has its instructions, and is refused on the others."""

import functools
import platform
import subprocess
from pathlib import Path

import pytest

from cli import BIN, compile_model, refusal, run
from models import PLAIN_SGD, assert_close, assert_same_bits, gradients, read_weights
from tiny import SHAPE

IS_X86 = platform.machine() == "x86_64"
needs_x86 = pytest.mark.skipif(not IS_X86, reason="needs an x86-64 host")

# The runner is started directly, since a program that `reprise` starts would leave the emulator.
WITHOUT_AVX = ["qemu-x86_64", "-cpu", "Nehalem", BIN / "reprise-run"]

# Each target, with the flag in /proc/cpuinfo that sets it apart.
TARGETS = {
    "cpu:x86-64": "sse2",
    "cpu:x86-64-v2": "sse4_2",
    "cpu:x86-64-v3": "avx2",
    "cpu:x86-64-v4": "avx512vl",
    "cpu:x86-64-v4-bf16": "avx512_bf16",
    "cpu:arm64": "asimd",
}


@pytest.fixture(scope="module")
def program_for(model, tmp_path_factory):
    @functools.cache
    def compile_for(target):
        path = tmp_path_factory.mktemp("target") / "a.rpx"
        return compile_model(model, path, **SHAPE, **PLAIN_SGD, target=target)

    return compile_for


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_agrees_or_is_refused(model, data, program_for, tmp_path, target):
    program = program_for(target)
    if TARGETS[target] in Path("/proc/cpuinfo").read_text().split():
        expected_loss, expected = gradients(program_for("cpu"), model, data, tmp_path / "native")
        loss, actual = gradients(program, model, data, tmp_path / "out")
        assert loss == pytest.approx(expected_loss, rel=1e-6)
        assert_close(actual, expected, tolerance=2e-5)
    else:
        assert "--target" in refusal("train", program.path, data=data, steps=1)


@needs_x86
def test_an_old_processor_refuses_new_instructions(program_for, data):
    path = program_for("cpu:x86-64-v3").path
    assert "avx2" in refusal("train", path, tool=WITHOUT_AVX, data=data, steps=1).lower()


@needs_x86
def test_an_old_processor_trains_to_the_same_bits(program_for, data, tmp_path):
    program = program_for("cpu:x86-64")
    program.train(data, steps=2, lr=0.1, out=tmp_path / "new")
    run("train", program.path, tool=WITHOUT_AVX, data=data, steps=2, lr=0.1, out=tmp_path / "old")
    assert_same_bits(read_weights(tmp_path / "old"), read_weights(tmp_path / "new"))


def test_the_runner_links_no_llvm():
    runner = BIN / "reprise-run"
    libraries = subprocess.check_output(["ldd", runner], text=True)
    assert "libc.so" in libraries
    assert "LLVM" not in libraries
    assert "MLIR" not in libraries
    # Nor statically, which would leave symbols of their namespaces behind.
    contents = runner.read_bytes()
    assert b"_ZN4llvm" not in contents
    assert b"_ZN4mlir" not in contents
