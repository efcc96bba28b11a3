"""The last release's own code, taken from git's history, to be run beside this tree's."""

import fcntl
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

COMMIT = "489d737"
ROOT = Path(__file__).parents[2]
_WARM_UP = """
import sys
import betabucket, betabucket_cli, betabucket_server
from betabucket_server.rpc.warmup import warm_up

for package in (betabucket, betabucket_cli, betabucket_server):
    assert package.__file__.startswith(sys.argv[1]), f"{package} is not the release's"
warm_up()
"""


class NoHistory(Exception):
    """This copy of the project cannot produce the release."""


@dataclass(frozen=True)
class Tree:
    """A copy of the project's source, which this interpreter runs instead of the installed one."""

    folder: Path

    def start(self, *arguments, **options):
        """Start Python with these arguments."""
        return subprocess.Popen(**self._command(arguments), **options)

    def run(self, *arguments, timeout=600):
        return subprocess.run(**self._command(arguments), capture_output=True, timeout=timeout)

    def _command(self, arguments):
        ours = ("BETABUCKET_", "PYTEST_")
        variables = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
        folders = [self.folder / part for part in ("client", "server", "cli", ".")]
        variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
        # -P keeps a script's own folder, which is in the other tree, off the path.
        words = [sys.executable, "-P", *map(str, arguments)]
        return {"args": words, "env": variables, "cwd": self.folder, "text": True}


def released_tree():
    """Return the release, with its kernels compiled. Processes that ask at once share the work."""
    tree = Tree(ROOT / ".tools" / "releases" / COMMIT)
    tree.folder.parent.mkdir(parents=True, exist_ok=True)
    with tree.folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.folder.exists():
            _extract(tree.folder)
        warmed = tree.run("-c", _WARM_UP, tree.folder)
    if warmed.returncode:
        raise ChildProcessError(f"the release does not run here:\n{warmed.stderr}")
    return tree


def _extract(folder):
    try:
        git = ["git", "-C", ROOT, "archive", COMMIT]
        archive = subprocess.run(git, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise NoHistory(f"git cannot give commit {COMMIT}; use a clone with its history") from error
    draft = Path(mkdtemp(dir=folder.parent))
    subprocess.run(["tar", "-x", "-C", draft], input=archive, check=True)
    draft.rename(folder)
