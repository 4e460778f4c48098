import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from deskhand.agent.cells.limits import MIB, CellLimits
from deskhand.agent.cells.sandbox import EndCell, run_cell
from deskhand.core.errors import Code, DeskhandError


@pytest.fixture
def cell(tmp_path):
    """Runs cells one after another, each in a new process, from the namespace that the last one left."""

    async def cell(source, **options):
        result = await run_cell(source, folder=tmp_path / "run", state=cell.state, **options)
        cell.state = result.state
        return result

    cell.state = None
    return cell


async def test_variables_functions_and_imports_outlive_the_process_and_an_error(cell):
    first = await cell(
        "from re import findall\nrows = [1, 2]\ndef half(n):\n    return 1 / n\nprint(js)\nhalf(0)",
        variables={"js": "a'b"},
    )
    assert first.output == "a'b\n"
    assert first.error == "Line 6: half(0)\nLine 4: return 1 / n\nZeroDivisionError: division by zero"
    assert (await cell("rows, half(2), js, findall('b', js)")).value == "([1, 2], 0.5, \"a'b\", ['b'])"
    assert (await cell("x = 1\ndef (")).error.startswith("Line 2: def (\nSyntaxError")


async def test_a_namespace_that_cannot_be_read_is_said_and_dropped(tmp_path):
    result = await run_cell("1", folder=tmp_path, state=b"of another version")
    assert "could not be read" in result.error
    assert result.state is None


async def test_host_functions_run_in_order_with_or_without_await_until_one_ends_the_cell(cell):
    calls = []

    async def click(index):
        await asyncio.sleep(0.01 if index == 2 else 0)
        calls.append(index)
        if index == "gone":
            raise DeskhandError(Code.TARGET_NOT_FOUND, "No such button.")
        if index == "end":
            raise EndCell
        return {"clicked": (index,)}

    options = {"functions": {"press": click}}
    result = await cell(
        "import asyncio\npress(1)\nawait asyncio.sleep(0)\nawait asyncio.gather(press(2), press(3))",
        **options,
    )
    assert result.value == "[{'clicked': [2]}, {'clicked': [3]}]"
    assert "only with `await`" in (await cell("found = press(0)", **options)).output
    assert (await cell("press('gone')\npress(4)", **options)).error.endswith("RuntimeError: No such button.")
    assert "TypeError" in (await cell("await press()", **options)).error
    result = await cell("kept = 5\ntry:\n    await press('end')\nexcept:\n    await press(6)", **options)
    assert (result.ended, result.error) == (True, None)
    assert calls == [1, 2, 3, 0, "gone", "end"]
    plain = await cell("kept, (lambda: press(7))()['clicked'], await press(8)", plain=["press"], **options)
    assert plain.value == "(5, [7], {'clicked': [8]})"


EVERYDAY = r"""
import html, io, string
from urllib.parse import quote, urlparse
rows = [{"n": "1", "who": 'O"Neil,\nJosé'}]
with open("out.csv", "w", newline="", encoding="utf-8-sig") as f:
    writer = csv.DictWriter(f, fieldnames=["n", "who"])
    writer.writeheader()
    writer.writerows(rows)
with open("out.csv", newline="", encoding="utf-8-sig") as f:
    assert list(csv.DictReader(f)) == rows
with open("out.json", "w") as f:
    json.dump(rows, f, indent=2)
    print("", file=f)
assert json.load(open("out.json")) == rows
text = io.StringIO()
csv.writer(text).writerow([1, "a,b"])
assert list(csv.reader(io.StringIO(text.getvalue()))) == [["1", "a,b"]]
assert re.sub(r"\d", lambda m: m.group(0) * 2, "é1b2") == "é11b22"
assert re.compile("(a)").sub(r"<\1>", "aa", count=1) == "<a>a"
assert re.sub("A", "", re.sub("b", "", "abc"), flags=re.I) == "c"
del rows[0]["who"]
assert (quote("a b"), urlparse("http://a/b").path, html.unescape("&lt;")) == ("a%20b", "/b", "<")
assert string.digits[1] == "1"
rows  # The value.
"""


async def test_json_csv_and_re_work_as_they_are_commonly_used(cell, tmp_path):
    result = await cell(EVERYDAY)
    assert (result.error, result.value) == (None, "[{'n': '1'}]")
    assert result.written == ("out.csv", "out.json")
    assert (tmp_path / "run/out.csv").read_bytes().decode() == '\ufeffn,who\r\n1,"O""Neil,\nJosé"\r\n'
    assert (await cell("open('out.json').read()\nio.StringIO('a').read()")).written == ()


async def test_open_reaches_only_the_folder_and_the_given_files(cell, tmp_path):
    (given := tmp_path / "given.csv").write_text("a,b\n")
    (private := tmp_path / "private.txt").write_text("private")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/link").symlink_to(private)
    (tmp_path / "run/up").symlink_to("..")
    readable = {str(given): given, "data/in.csv": given}
    tries = [(str(private), "r"), ("../private.txt", "r"), ("link", "r"), ("up/private.txt", "r")]
    tries += [("link", "w"), ("../new.txt", "w"), (str(given), "w"), ("data/in.csv", "a")]
    source = "for path, mode in tries:\n try:\n  open(path, mode)\n except PermissionError:\n  print('no')"
    result = await cell(source, variables={"tries": tries}, readable=readable)
    assert (result.error, result.output, result.written) == (None, "no\n" * len(tries), ())
    result = await cell(f"open({str(given)!r}).read() + open('data/in.csv').read()", readable=readable)
    assert result.value == "a,b\na,b\n"
    assert private.read_text() == "private"


@pytest.mark.parametrize(
    ("source", "limits", "words"),
    [
        ("import os\nos.environ['PATH']", {}, "cannot read the environment"),
        ("import socket", {}, "no network"),
        (
            "while True:\n    try:\n        pass\n    except BaseException:\n        pass",
            {"seconds": 0.1},
            "computed for over 0.1s",
        ),
        (
            "l = []\nwhile True:\n    l.append('a' * 100000 + str(len(l)))",
            {"memory_bytes": 20 * MIB},
            "over 20 MiB",
        ),
        ("while True:\n    print('a' * 10000)", {}, "printed over 4 MiB"),
        (
            "while True:\n    try:\n        await quick()\n    except BaseException:\n        pass",
            {"calls": 5},
            "at most 5 functions",
        ),
        ("await never()", {"call_seconds": 0.05}, "never() did not return"),
        ("while True:\n    pass", {"total_seconds": 0.3}, "0.3s in all"),
        ("open('big', 'w').write('a' * 2000)", {"file_bytes": 1000}, "limit"),
        ("kept = 'a' * 3000000", {"state_bytes": MIB}, "variables are over 1 MiB"),
    ],
)
async def test_a_cell_is_stopped_with_a_clear_error_and_the_next_one_runs(cell, source, limits, words):
    functions = {"quick": lambda: asyncio.sleep(0), "never": asyncio.Event().wait}
    await cell("kept = 1")
    result = await cell(source, limits=CellLimits(**limits), functions=functions)
    assert words in result.error
    assert len(result.output) < 21_000
    assert (await cell("kept")).value == "1"


async def test_time_in_a_host_function_is_not_the_cells_own(cell):
    result = await cell(
        "await slow()\n1", functions={"slow": lambda: asyncio.sleep(0.6)}, limits=CellLimits(seconds=0.5)
    )
    assert result.value == "1"


def sandboxes():
    """The live sandbox processes that this process has started."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            pid, name, state, parent, *_ = path.read_text().split()
            found += [int(pid)] * (name == "(monty)" and state != "Z" and parent == str(os.getpid()))
    return found


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="It finds the process through /proc.")
async def test_the_worker_outlives_the_sandboxs_process_and_a_cancelled_cell_leaves_none(cell):
    async def die():
        (pid,) = sandboxes()
        os.kill(pid, signal.SIGKILL)

    await cell("kept = 1")
    assert "process died" in (await cell("kept = 2\nawait die()", functions={"die": die})).error
    assert (await cell("kept")).value == "1"
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(cell("while True:\n    pass"), 0.3)
    async with asyncio.timeout(5):
        while await asyncio.to_thread(sandboxes):
            pass
