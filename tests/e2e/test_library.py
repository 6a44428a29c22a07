"""libreprise as a file: what it exports and needs, and that its other descriptions keep up."""

import ctypes
import re
import subprocess

import pytest

from cli import BIN, GOLDEN, MIB, ROOT, run
from elf import C_LIBRARY, exported_symbols, needed_libraries, run_path
from reprise import _abi, options

LIBRARY = BIN.parent / "lib" / "libreprise.so.1"
HEADER = (ROOT / "include" / "reprise" / "reprise.h").read_text()


def test_it_exports_the_listed_symbols_which_are_the_headers():
    """Lines are only ever added to the list."""
    listed = set((GOLDEN / "symbols.txt").read_text().split())
    assert exported_symbols(LIBRARY) == listed
    declared = re.findall(r"^\w[^(\n]*[ *](reprise_\w+)\((?!\*)", HEADER, re.MULTILINE)
    assert {symbol.partition("@")[0] for symbol in listed} == set(declared)


def test_it_is_small_and_links_nothing_heavy(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped", LIBRARY], check=True)
    assert (tmp_path / "stripped").stat().st_size <= 3 * MIB
    others = {name for name in needed_libraries(LIBRARY) if not name.startswith("libabsl_")}
    assert others <= C_LIBRARY | {"libstdc++", "libgcc_s", "libpcre2-8", "libutf8proc", "libxxhash"}


def test_no_library_is_sought_in_the_working_directory():
    for path in (LIBRARY, BIN / "reprise", BIN / "reprise-run", BIN / "reprise-compile"):
        assert all(folder.startswith("/") for folder in run_path(path)), path


@pytest.fixture(scope="module")
def layout(tmp_path_factory):
    """The offset and the size of each field of the header's structs, as a C99 compiler sees it."""
    folder = tmp_path_factory.mktemp("layout")
    lines = ["#include <reprise/reprise.h>", "#include <stdio.h>", "int main(void) {"]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\n\}", HEADER, re.DOTALL):
        for pointer, plain in re.findall(r"^  \w.*?(?:\(\*(\w+)\).*|(\w+));$", body, re.MULTILINE):
            field = pointer or plain
            sizes = f"offsetof({name}, {field}), sizeof((({name}*)0)->{field})"
            lines.append(f'printf("{name}.{field} %zu %zu\\n", {sizes});')
    (folder / "a.c").write_text("\n".join([*lines, "}\n"]))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{ROOT / 'include'}"]
    subprocess.run(["clang-22", *strict, "a.c"], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True).splitlines()


def test_no_field_has_moved(layout):
    """Lines are only ever added to the list."""
    assert layout == (GOLDEN / "fields.txt").read_text().splitlines()


def test_python_sees_the_same_structs(layout):
    def fields_of(struct):
        name = "reprise" + re.sub("[A-Z]", lambda match: "_" + match[0].lower(), struct.__name__)
        for field, kind in [*getattr(struct.__base__, "_fields_", ()), *struct._fields_]:
            yield f"{name}.{field} {getattr(struct, field).offset} {ctypes.sizeof(kind)}"

    structs = [_abi.Input, *_abi.Sized.__subclasses__()]
    assert {line for struct in structs for line in fields_of(struct)} == set(layout)


@pytest.mark.parametrize(
    ("command", "keywords"),
    [
        ("compile", options.CompileOptions),
        ("plan", options.PlanOptions),
        ("tune", options.TuneOptions),
    ],
)
def test_python_has_every_option_of_the_compiler(command, keywords):
    listed = re.findall(r"^  (?:-.,)?--([\w-]+)", run(command, "--help").stdout, re.MULTILINE)
    expected = {name.replace("-", "_") for name in listed} - {"help", "json", "output"}
    assert keywords.__annotations__.keys() - {"output"} == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["t"], {"train", "tune", "tokenize"}),
        (["compile", "--bud"], {"--budget"}),
        (["train", "--ou"], {"--out"}),
        (["compile", "--precision", ""], {"f32", "bf16"}),
        (["train", "--data", ""], set()),
    ],
)
def test_the_shell_completes(words, expected):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _reprise "$1"; echo "${COMPREPLY[@]}" """
    tool = ["bash", "-c", script, ROOT / "packaging" / "completion.bash", BIN / "reprise"]
    assert set(run(*words, tool=tool).stdout.split()) == expected
