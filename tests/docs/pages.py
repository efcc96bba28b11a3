"""Runs the Python blocks of a Markdown page, in order, against the test's own server.

- A block fenced as `output` is what the Python block before it must print. `...` matches anything.
- `<!-- test: CODE -->` runs CODE unseen, with the page's names and `server`; for example
  `server.advance(60)`. `<!-- test: skip -->` leaves out the next Python block.
- `<!-- test: shell -->` has bash run the next `sh` block, which is then treated as a Python one.
"""

import doctest
import io
import re
import subprocess
import textwrap
from contextlib import redirect_stdout

_PIECE = re.compile(
    r"^ *```(?P<language>\w*)[^\n]*\n(?P<block>.*?)^ *```$|<!-- test: (?P<unseen>.*?) -->",
    re.MULTILINE | re.DOTALL,
)
_USUAL_ADDRESS = re.compile(r"(127\.0\.0\.1|localhost):50051")


def run_page(path, server):
    """Return how many of the page's blocks ran."""
    text = _USUAL_ADDRESS.sub(server.address, path.read_text(encoding="utf-8"))
    if server.running.http:
        text = text.replace("http://127.0.0.1:8080", server.url)
    names = {"__name__": "__main__", "server": server}
    ran, skip, shell, printed = 0, False, False, None
    for piece in _PIECE.finditer(text):
        line = text.count("\n", 0, piece.start()) + 1
        if piece["unseen"] == "skip":
            skip = True
        elif piece["unseen"] == "shell":
            shell = True
        elif piece["language"] == "sh" and shell:
            printed = subprocess.check_output(["bash", "-ec", piece["block"]], text=True)
            ran, shell = ran + 1, False
        elif piece["unseen"]:
            _run(piece["unseen"], path, line, names)
        elif piece["language"] == "python":
            printed = None if skip else _run(piece["block"], path, line + 1, names)
            ran, skip = ran + (not skip), False
        elif piece["language"] == "output" and printed is not None:
            shown = piece["block"]
            if not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
                raise AssertionError(f"{path}:{line} shows\n{shown}but the code printed\n{printed}")
    return ran


def _run(code, path, line, names):
    padded = "\n" * (line - 1) + textwrap.dedent(code)  # so that tracebacks point into the page
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(padded, str(path), "exec"), names)
    return printed.getvalue()
