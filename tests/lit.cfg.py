"""Runs the .mlir tests. CMake passes the folders of the tools and of the output."""

# lit defines `config` and `lit_config` before it runs this file.
# ruff: noqa: F821
import os

import lit.formats

config.name = "Reprise"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params["output"]
config.environment["PATH"] = lit_config.params["tools"] + os.pathsep + os.environ["PATH"]
