"""Runs the .mlir tests. CMake passes the folders of the tools and of the output."""

import os
from pathlib import Path

import lit.formats

config.name = "Reprise"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = lit_config.params["tools"] + os.pathsep + os.environ["PATH"]
