"""DuckDB, in a child process: a fault in it must not take the server down.

Run as a script, this file is the child. It answers pickled queries until its input ends.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from typing import IO, Any, cast

# It gets one core, puts nothing in the working directory, and fetches nothing.
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "memory_limit": "1GB",
    "temp_directory": "",
    "autoinstall_known_extensions": False,
}

Rows = list[tuple[Any, ...]]


class QueryFailed(Exception):
    pass


class Engine:
    """For one thread at a time. The child starts when it is first needed, and again if it dies."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, query: str, parameters: dict[str, Any]) -> Rows:
        """The query must be safe to repeat."""
        for _ in range(2):
            self._child = child = self._child or subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # so that it outlasts a Ctrl-C, for the last rows
            )
            try:
                _send((query, parameters), cast(IO[bytes], child.stdin))
                answer: Rows | str = pickle.load(cast(IO[bytes], child.stdout))
            except (BrokenPipeError, EOFError, pickle.UnpicklingError):
                self.close()
                continue
            if isinstance(answer, str):
                raise QueryFailed(answer)
            return answer
        raise QueryFailed(f"DuckDB exited with status {child.returncode}")

    def close(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(BrokenPipeError), child:
                child.kill()
            child.wait()


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _answer_queries() -> None:
    sys.modules["pandas"] = None  # type: ignore[assignment]  # or DuckDB loads it, for nothing
    import duckdb

    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):
        while True:
            query, parameters = pickle.load(sys.stdin.buffer)
            try:
                with duckdb.connect(config=_SETTINGS) as database:
                    database.execute("SET enable_progress_bar = false")  # It would go to the pipe.
                    _send(database.execute(query, parameters).fetchall(), sys.stdout.buffer)
            except duckdb.Error as error:
                _send(str(error), sys.stdout.buffer)


if __name__ == "__main__":
    _answer_queries()
