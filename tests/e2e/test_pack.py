"""`reprise pack`, judged by a checker of its own."""

import csv
import io
import itertools
import random
import re

import pytest

from cli import OVER_BUDGET, refusal, run

HEADER = "id,lower,upper,size\n"
SMALL = HEADER + "a,0,4,8\nb,2,6,3\nc,4,9,8\n"
# At most 4 bytes are live at once, yet no packing is below 5.
KNOTTED = HEADER + "a,0,1,2\nb,0,2,2\nc,1,3,1\nd,1,4,1\ne,2,4,1\nf,2,3,1\ng,3,5,2\nh,4,5,2\n"


@pytest.fixture
def write(tmp_path):
    def write(text: str, encoding: str = "utf-8"):
        path = tmp_path / "buffers.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


def checked_height(given: str, printed: str, alignment: int = 1) -> int:
    assert [line.rpartition(",")[0] for line in printed.splitlines()] == given.splitlines()
    rows = [
        [int(row[name]) for name in ("lower", "upper", "offset", "size")]
        for row in csv.DictReader(io.StringIO(printed))
    ]
    boxes = [(lower, upper, offset, offset + size) for lower, upper, offset, size in rows]
    for a, b in itertools.combinations(boxes, 2):
        assert max(a[0], b[0]) >= min(a[1], b[1]) or max(a[2], b[2]) >= min(a[3], b[3])
    assert all(box[2] >= 0 and box[2] % alignment == 0 for box in boxes)
    return max((box[3] for box in boxes), default=0)


def random_file(count: int) -> str:
    """Buffers are born at a steady rate, so that many moments are nearly full."""
    rng = random.Random(0)
    return HEADER + "".join(
        f"{step},{step},{step + rng.randrange(5, 20)},{rng.randrange(500, 1000)}\n"
        for step in range(count)
    )


@pytest.mark.parametrize(
    ("text", "height"),
    [
        (HEADER, 0),
        (SMALL, 11),
        (KNOTTED, 5),
        (HEADER + f'"x, ""y""",{-(2**63)},{2**63 - 1},{2**59}\nz,0,1,1\nnone,0,1,0\n', 2**59 + 1),
        (HEADER + "a,0,9,5\nnever,3,3,5\n", 5),
        ("size,note,upper,lower,id\n8,big,4,0,a\n3,,6,2,b\n", 11),
    ],
)
def test_the_lowest_packing(write, text, height):
    result = run("pack", write(text))
    assert checked_height(text, result.stdout) == height
    assert "optimal" in result.stderr


def test_search_beats_the_greedy_placements_the_same_way_each_time(write):
    text = random_file(200)
    greedy, first, second = (run("pack", write(text), effort=x).stdout for x in (0, 0.01, 0.01))
    assert checked_height(text, first) < checked_height(text, greedy)
    assert first == second


def test_alignment(write):
    text = random_file(50)
    checked_height(text, run("pack", write(text), alignment=48, effort=0.01).stdout, 48)


@pytest.mark.parametrize(("text", "capacity"), [(SMALL, 10), (KNOTTED, 4)])
def test_a_refusal_names_a_capacity_that_works(write, text, capacity):
    message = refusal("pack", write(text), capacity=capacity, status=OVER_BUDGET)
    assert "is impossible" in message
    offered = int(re.search(r"--capacity (\d+)", message)[1])
    assert checked_height(text, run("pack", write(text), capacity=offered).stdout) == capacity + 1


def test_a_capacity_that_was_not_searched_for_is_not_called_impossible(write):
    message = refusal("pack", write(KNOTTED), capacity=4, effort=0, status=OVER_BUDGET)
    assert "not proven impossible" in message


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        SMALL.replace("\n", "\r"),
        SMALL.replace(",", ";").rstrip(),
        SMALL.replace(",", "\t"),
        SMALL.replace(",", " , ").replace("size", '"Size"'),
        "# from a trace\n\n" + SMALL.replace("\n", ",\n,,,\n\n"),
        SMALL.replace(",8", ",8.0"),
        SMALL.replace("\n", ",7\n").replace("size,7", "size,offset"),
    ],
)
def test_files_as_people_save_them(write, text):
    assert checked_height(SMALL, run("pack", write(text)).stdout) == 11


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: the file is empty"),
        ("a,0,4,8\n", ":1: there is no column 'id'"),
        ("id,lower,upper,size,size\n", ":1: two columns"),
        (SMALL + "d,1,2\n", ":5: the row has 3 fields"),
        (SMALL + "d,1,2,1,024\n", ":5: the row has 5 fields"),
        (SMALL + "d,1,2,1.000\n", ":5: size is '1.000'"),
        (SMALL + "d,,2,1\n", ":5: lower is empty"),
        (SMALL + f"d,1,{2**63},1\n", ":5: upper is"),
        (SMALL + "d,1,2,-1\n", ":5: size is -1"),
        (SMALL + "d,2,1,1\n", ":5: upper, 1, is less than lower"),
        (SMALL + f"d,1,2,{2**60}\n", ":5: the sizes add up"),
        (SMALL + "\nb,1,2,1\n", ":6: the id 'b' is also on line 3"),
        (SMALL + '"d,1,2,1\n', ":5: a quotation mark"),
        ("id,lower,upper,size,alignment\na,0,1,8,4\n", ":2: alignment is 4"),
    ],
)
def test_bad_files(write, text, message):
    assert "buffers.csv" + message in refusal("pack", write(text))


def test_files_that_cannot_be_read(write, tmp_path):
    assert "UTF-16" in refusal("pack", write(SMALL, "utf-16"))
    assert "nowhere.csv" in refusal("pack", tmp_path / "nowhere.csv")
    with write(SMALL).open("ab") as file:
        file.truncate(1 << 30)
    assert "limit" in refusal("pack", file.name)
