"""The sizes of the model that most tests share, through the fixtures of conftest.py."""

from models import gpt2_config

CONFIG = gpt2_config()
BATCH = 2
SEQ = 33
SHAPE = {"batch": BATCH, "seq": SEQ}
# Three batches and a half, so that short runs wrap around in the middle of one.
ROWS = 7
