"""Runs clang-tidy in parallel on a finished Ninja build, skipping files already found clean.

A clean result is remembered under a hash of everything that could change it, with the checkout's
own path taken out, so that a fresh clone profits from an earlier run elsewhere.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Unit:
    """One translation unit, with the files of the checkout that it reads, itself among them."""

    source: Path
    flags: list[str]
    inputs: list[Path]


def read_dependencies(build: Path) -> dict[str, list[Path]]:
    """Maps each object file to its inputs inside the checkout, generated headers included."""
    log = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    dependencies = {}
    for record in log.strip().split("\n\n"):
        heading, *lines = record.splitlines()
        paths = {os.path.normpath(build / line.strip()) for line in lines}
        # A precompiled header differs by checkout, and its own inputs are listed beside it.
        dependencies[heading.partition(": #deps")[0]] = sorted(
            Path(path) for path in paths if path.startswith(f"{ROOT}/") and path[-4:] != ".pch"
        )
    return dependencies


def with_own_header_visible(command: str, source: Path) -> str:
    """Drops a precompiled header that holds the source's own header.

    CMake marks all that it precompiles as system headers, in which nothing is reported.
    """
    for header in re.findall(r' -Xclang -include -Xclang ("[^"]*"|\S+)', command):
        own = source.relative_to(ROOT).with_suffix(".h")
        if f"<{own}>" in Path(*shlex.split(header)).read_text():
            return re.sub(r' -Xclang -include(-pch)? -Xclang ("[^"]*"|\S+)', "", command)
    return command


def read_device_units(build: Path) -> list[Unit]:
    """Lists the CUDA sources that clang compiles to PTX, each in one of its instantiations."""
    units = {}
    for entry in json.loads(subprocess.check_output(["ninja", "-C", build, "-t", "compdb"])):
        if match := re.search(r" (-x cuda .*) -MD -MF \S+ -S (.*\.cu\"?) -o ", entry["command"]):
            source = Path(*shlex.split(match[2]))
            rule = (build / entry["output"]).with_suffix(".d").read_text().replace("\\\n", " ")
            inputs = sorted(Path(word) for word in shlex.split(rule) if word.startswith(f"{ROOT}/"))
            units[source] = Unit(source, shlex.split(match[1]), inputs)
    return list(units.values())


def read_units(build: Path) -> list[Unit]:
    """Lists the units that people write, leaving out those that the build generates."""
    dependencies = read_dependencies(build)
    units = read_device_units(build)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build):
            continue
        words = shlex.split(with_own_header_visible(entry["command"], source))
        # CMake spells it: compiler, flags, -o, object, -c, source.
        _, *flags, _, object_file, _, _ = words
        inputs = dependencies.get(object_file)
        if inputs is None:
            sys.exit(f"error: {source} has not been built")
        units.append(Unit(source, flags, inputs))
    return units


def portable_hash(text: str) -> str:
    return hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()


@functools.cache
def file_hash(path: Path) -> str:
    return portable_hash(f"{path}\n{path.read_text(errors='replace')}")


def cache_key(unit: Unit, version: str) -> str:
    folders = [folder for folder in unit.source.parents if folder.is_relative_to(ROOT)]
    settings = [path for folder in folders if (path := folder / ".clang-tidy").exists()]
    return portable_hash("\n".join([version, *unit.flags, *map(file_hash, settings + unit.inputs)]))


def check(unit: Unit, build: Path, marker: Path) -> bool:
    """Prints the unit's findings, or creates `marker` if there are none."""
    result = subprocess.run(
        [CLANG_TIDY, "--quiet", unit.source, "--", *unit.flags],
        cwd=build,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if result.returncode != 0:
        # The count is of warnings in system headers, which are not shown.
        findings = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
        print(f"{findings}FAILED {unit.source.relative_to(ROOT)}", flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where clean results are kept")
    args = parser.parse_args()
    build = args.build.resolve()
    args.cache.mkdir(parents=True, exist_ok=True)

    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    units = read_units(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        checks = [
            pool.submit(check, unit, build, marker)
            for unit in units
            if not (marker := args.cache / cache_key(unit, version)).exists()
        ]
        failed = sum(not future.result() for future in checks)
    print(f"{len(units)} files: {len(units) - len(checks)} known clean, {failed} with findings")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
