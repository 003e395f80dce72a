"""Running the command line under a cap on memory and processor time, which a slow or busy machine does not move."""

import json
import resource
import subprocess
import sys
from pathlib import Path

MEMORY = 2 * 2**30
SECONDS = 15


def claim(definition, derivative="x"):
    return f"$$y = {definition}$$\n\n$$\\frac{{dy}}{{dx}} = {derivative}$$\n\n"


RIGHT = claim("x^3", "3x^2")
WRONG = claim("x^3", "-3x^2")


def write(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def derive(folder, *arguments):
    """The finished process, which has neither crashed nor been killed."""
    command = [sys.executable, "-P", "-m", "derive", *arguments]
    run = subprocess.run(command, cwd=folder, capture_output=True, preexec_fn=cap, check=False)
    run.stdout, run.stderr = run.stdout.decode(), run.stderr.decode()
    assert run.returncode in (0, 1, 2), run.stderr
    assert "Traceback" not in run.stderr
    return run


def verify(folder, files):
    """The exit code and the JSON report for these files."""
    write(folder, files)
    run = derive(folder, "verify", "--format", "json", *files)
    return run.returncode, json.loads(run.stdout)
