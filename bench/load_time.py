"""Times how long libreprise takes to open a program: reading it, checking it and loading its code.

Each run is a fresh process, with the file in the page cache.

    ~/.cache/reprise/venv/bin/python bench/load_time.py gpt2.rpx smol.rpx
"""

import argparse
import ctypes
import multiprocessing
import statistics
import time
from pathlib import Path

from sides import BENCH, positive


def seconds_to_open(library_path: Path, program: Path) -> float:
    library = ctypes.CDLL(str(library_path))
    library.reprise_last_error.restype = ctypes.c_char_p
    start = time.perf_counter()
    if library.reprise_program_open(bytes(program), ctypes.byref(ctypes.c_void_p())) != 0:
        raise ValueError(library.reprise_last_error().decode())
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--runs", type=positive, default=11)
    parser.add_argument("--library", type=Path, default=BENCH.parent / "build/lib/libreprise.so")
    args = parser.parse_args()

    print("| Program | MiB | Median ms | Range |\n| --- | --- | --- | --- |")
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        for program in args.programs:
            runs = [
                1000 * pool.apply(seconds_to_open, (args.library, program))
                for _ in range(args.runs)
            ]
            print(
                f"| {program.stem} | {program.stat().st_size / 2**20:.1f} "
                f"| {statistics.median(runs):.1f} | {min(runs):.1f} to {max(runs):.1f} |"
            )


if __name__ == "__main__":
    main()
