"""Writes seeded rows of GPT-2's token ids, as a .safetensors file: write_tokens.py FILE."""

import json
import random
import struct
import sys
from pathlib import Path

ROWS, ROW_TOKENS, VOCABULARY = 32, 1024, 50257


def main() -> None:
    # As in text, a few tokens are very common, and that is the hard case for the embedding's
    # gradient.
    weights = [1 / rank for rank in range(1, VOCABULARY + 1)]
    ids = random.Random(0).choices(range(VOCABULARY), weights, k=ROWS * ROW_TOKENS)
    elements = struct.pack(f"<{len(ids)}i", *ids)
    tensor = {"dtype": "I32", "shape": [ROWS, ROW_TOKENS], "data_offsets": [0, len(elements)]}
    header = json.dumps({"input_ids": tensor}).encode()
    header += b" " * (-len(header) % 8)
    Path(sys.argv[1]).write_bytes(struct.pack("<Q", len(header)) + header + elements)


if __name__ == "__main__":
    main()
