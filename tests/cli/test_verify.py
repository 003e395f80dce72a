"""`derive verify`, from its arguments to its output and exit code."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from derive.cli import batch, main
from derive.cli.selection import select

RIGHT = "$y = x^3$\n\n$\\frac{dy}{dx} = 3x^2$\n"
WRONG = RIGHT.replace("= 3x", "= -3x")
UNCHECKED = "$y = x^3$\n\n$\\frac{dy}{dx} = \\unknown{x}$\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Write files into an empty current folder and run the command there: its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.setattr(sys, "argv", ["derive", "verify", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capfd.readouterr()

    return run


def verdicts(output):
    return [(result["file"], result["verdict"]) for result in json.loads(output)["results"]]


@pytest.mark.parametrize(
    ("page", "options", "code"),
    [
        (RIGHT, [], 0),
        (RIGHT, ["--strict"], 0),
        (WRONG, [], 1),
        (WRONG.replace("\n\n", "\n\n<!-- derive: erratum -->\n"), [], 0),
        (RIGHT.replace("\n\n", "\n\n<!-- derive: erratum -->\n"), [], 1),
        (UNCHECKED, [], 0),
        (UNCHECKED, ["--strict"], 1),
        ("No mathematics.", [], 0),
        ("No mathematics.", ["--strict"], 1),
        (RIGHT, ["missing.md"], 2),
        (RIGHT, ["--format", "yaml"], 2),
        (RIGHT, ["--diff", "--format", "json"], 2),
    ],
)
def test_exit_codes(run, page, options, code):
    assert run({"a.md": page}, "a.md", *options)[0] == code


def test_a_file_of_another_kind_passes(run):
    code, _, errors = run({"a.py": WRONG}, "a.py")
    assert (code, "a.py is passed over" in errors) == (0, True)


def test_without_a_path_it_is_the_bundled_articles_then_this_folder_then_include(run, capfd):
    assert [job.path.name for job in select([], force_exclude=False)] == ["cnn.md", "mlp.md"]
    assert "articles that come with derive" in capfd.readouterr().err

    pages = {"a.md": WRONG, "docs/b.md": RIGHT, "docs/old/c.md": RIGHT}
    assert [file for file, _ in verdicts(run(pages, "--format", "json")[1])] == list(pages)

    settings = {"pyproject.toml": '[tool.derive]\ninclude = ["docs"]\nexclude = ["old/"]'}
    assert verdicts(run(settings, "--format", "json")[1]) == [("docs/b.md", "proved")]


def test_a_named_file_is_excluded_only_on_request(run):
    files = {"pyproject.toml": '[tool.derive]\nexclude = ["old/"]', "old/a.md": WRONG}
    assert run(files, "old/a.md")[0] == 1
    assert run(files, "old/a.md", "--force-exclude")[0] == 0


def test_configured_macros_reach_the_checker(run):
    files = {
        "pyproject.toml": '[tool.derive]\nmacros = ["macros.sty"]',
        "macros.sty": r"\newcommand{\unknown}[1]{3#1^2}",
        "docs/a.md": UNCHECKED,
    }
    assert verdicts(run(files, "docs", "--format", "json")[1]) == [("docs/a.md", "proved")]


def test_a_bad_file_costs_no_other_and_the_order_is_that_given(run):
    files = {"c.md": WRONG, "b.md": b"\xff", "a.md": RIGHT}
    code, output, errors = run(files, *files, "c.md", "--format", "json")
    assert (code, verdicts(output)) == (2, [("c.md", "wrong"), ("a.md", "proved")])
    assert "b.md:1: not UTF-8" in errors


def crash():
    raise ZeroDivisionError


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(sys.platform != "linux", reason="files are checked in forked processes only on Linux")
@pytest.mark.parametrize("failure", [crash, die])
def test_our_bug_in_one_file_is_exit_3_and_costs_no_other(run, monkeypatch, failure):
    check = batch.check_document
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0, 1})
    monkeypatch.setattr(
        batch, "check_document", lambda page, layout: failure() if page.path.stem == "b" else check(page, layout)
    )
    code, output, errors = run(dict.fromkeys(["a.md", "b.md", "c.md"], RIGHT), "--format", "json")
    assert (code, verdicts(output)) == (3, [("a.md", "proved"), ("c.md", "proved")])
    assert "b.md: a bug in derive" in errors


def test_diff_writes_nothing_and_fix_changes_only_the_slip(run):
    def stored(page):
        return "\ufeff" + page.replace("\n", "\r\n")

    code, patch, _ = run({"a.md": stored(WRONG)}, "--diff")
    assert (code, patch.splitlines()[-2:]) == (1, ["-" + WRONG.splitlines()[-1], "+" + RIGHT.splitlines()[-1]])
    assert Path("a.md").read_bytes().decode() == stored(WRONG)
    code, output, _ = run({}, "--fix", "--format", "json")
    assert (code, verdicts(output)) == (0, [("a.md", "proved")])
    assert Path("a.md").read_bytes().decode() == stored(RIGHT)


def test_fix_keeps_the_rest_of_a_notebook(run):
    def notebook(page):
        return json.dumps({"cells": [{"cell_type": "markdown", "source": page.splitlines(keepends=True)}]}, indent=3)

    assert run({"a.ipynb": notebook(WRONG)}, "--fix")[0] == 0
    assert Path("a.ipynb").read_text() == notebook(RIGHT)


def test_fix_leaves_every_step_of_an_erratum_formula(run):
    page = "$y = x^3$, $z = x^4$\n\n<!-- derive: erratum -->\n$$\\frac{dy}{dx} = -3x^2 \\\\ \\frac{dz}{dx} = -4x^3$$\n"
    assert run({"a.md": page}, "--fix")[0] == 1
    assert Path("a.md").read_text() == page


SLOW_CHECK = """
import signal
from derive.cli import batch, main
batch.check_document = lambda page, layout: (print("checking", flush=True), signal.pause())
main()
"""


@pytest.mark.parametrize("files", [1, 3])
def test_ctrl_c_ends_the_run_without_a_traceback(tmp_path, files):
    for number in range(files):
        (tmp_path / f"{number}.md").write_text(RIGHT)
    with subprocess.Popen(
        [sys.executable, "-c", SLOW_CHECK, "verify", tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, b"Traceback" in errors) == (130, False)


def test_help_imports_nothing_heavy():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "derive", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "verify" in run.stdout
    assert "click" in imported
    assert not imported & {"numpy", "sympy", "jinja2"}
