"""Sends a file's totals so that they count once. The bandit remembers, so any machine can rerun.

An import is known by its totals, which no change of name, format or row order affects. They are
sent in sorted parts, each under a key that the bandit keeps for life, so a rerun adds just the
parts that are missing. A mark is a record of no trials, sent only so that the bandit keeps its key.
Marks catch the same rows coming back as other totals. Their kinds, which are stored and so fixed:

    totals   these totals were begun
    timed    with times, and without those they would have been these
    file     from this file, or from a folder that held it
    most     whose longest fingerprinted beginning was this, so a grown log is recognised
    export   which was an export of this bandit
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from betabucket import Bandit, Contexts, Features, InvalidRequestError, NotFoundError
from betabucket_cli.console import CommandError
from betabucket_cli.importing.layout import Layout
from betabucket_cli.importing.totals import Part, Totals
from betabucket_cli.tables.table import Table
from betabucket_server.analysis.wording import counted

# So many of a folder's files, by digest, are the sample by which it is known once it has grown.
_PIECES_MARKED = 16


class Missing(NamedTuple):
    """What the bandit has yet to count."""

    parts: set[int]
    arms: set[str]
    trials: int
    from_another_file: bool
    """All of it was counted, from a file that differs from this one."""


@dataclass(frozen=True)
class Undone:
    """What was taken back or, in a dry run, would be."""

    trials_removed: int
    counted_from_another_file: bool

    def in_words(self, bandit: str, dry_run: bool) -> Iterator[str]:
        if self.trials_removed:
            took = "Would take" if dry_run else "Took"
            yield f"{took} {counted(self.trials_removed, 'trial')} back out of {bandit}."
        else:
            yield f"Already undone in {bandit}, so there is nothing to take back."
        if self.counted_from_another_file:
            yield (
                "They came in another file with the same totals. To import that with other "
                "columns, undo it too."
            )


@dataclass(frozen=True)
class Sender:
    bandit: Bandit
    table: Table
    layout: Layout
    totals: Totals
    label: str
    fingerprints: list[str]
    sources: set[str]
    """The bandits that the file is an export of."""

    def missing(self) -> Missing:
        """Ask the server, and store nothing."""
        begun = self._is_marked("totals", self.totals.digest)
        if not begun:
            self._refuse_known_file()
        parts, arms, trials = set(), set(), 0
        for number, part in enumerate(self.totals.parts()):
            if not (begun and self._has_counted(part, self._part_key(number))):
                parts.add(number)
                arms.update(part.arms)
                trials += sum(part.trials)
        differs = begun and not parts and not self._is_marked("file", self.fingerprints[-1])
        return Missing(parts, arms, trials, differs)

    def send(self, missing: Missing, on_progress: Callable[[float], None]) -> int:
        """Return the trials that were added. Another run of the same import may add the others."""
        sent = added = 0
        for number, part in enumerate(self.totals.parts()):
            if number in missing.parts:
                if not sent:
                    self._leave_marks(part)
                if self._record(part, self._part_key(number)):
                    added += sum(part.trials)
                sent += 1
                on_progress(sent / len(missing.parts))
        return added

    def undo(self, dry_run: bool, on_progress: Callable[[float], None]) -> Undone:
        """The marks go last, and the first of them last of all, so that a rerun can finish."""
        first = next(self.totals.parts(), None)
        begun = first and self._undo(_mark(first), self._key("totals", self.totals.digest), True)
        if first is None or begun is None:
            known = self._is_marked("file", self.fingerprints[-1])
            problem = "was imported with other options" if known else "was never imported"
            raise CommandError(
                f"{self.table.path} {problem}; to undo an import into {self.bandit.name}, give "
                "its file, columns and --label"
            )
        trials = 0
        for number, part in enumerate(self.totals.parts() if begun else ()):
            if self._undo(part, self._part_key(number), dry_run):
                trials += sum(part.trials)
            on_progress((number + 1) / self.totals.part_count)
        # With only a copy of the file, its marks cannot be found. The first then lets it back in.
        file = self._key("file", self.fingerprints[-1])
        is_copy = self._undo(_mark(first), file, validate_only=True) is None
        if begun and not (dry_run or is_copy):
            for key in reversed(self._marks(first)):
                self._undo(_mark(first), key, validate_only=False)
        return Undone(trials, is_copy)

    def _undo(self, part: Part, key: str, validate_only: bool) -> bool | None:
        """Whether it still counted, or None if it never did."""
        try:
            return self._record(part, key, validate_only, undo=True)
        except NotFoundError as error:
            if error.field != "key":
                raise
            return None

    def _leave_marks(self, part: Part) -> None:
        for key in self._marks(part):
            self._record(_mark(part), key)

    def _marks(self, part: Part) -> list[str]:
        marks = [
            ("totals", self.totals.digest),  # first: with only the file's, a rerun would refuse
            *zip(("file", "most"), reversed(self.fingerprints), strict=False),
            *(("file", piece) for piece in self.table.piece_fingerprints()[:_PIECES_MARKED]),
            *(("export", source) for source in self.sources),
        ]
        if part.hours:
            marks.append(("timed", self.totals.digest_without_times))
        return [self._key(kind, digest) for kind, digest in marks]

    def _refuse_known_file(self) -> None:
        *beginnings, whole = self.fingerprints
        if self._is_marked("file", whole):
            problem = "was imported before, with other columns or options, and its rows would"
            advice = "if these columns hold other outcomes"
        elif self._came_with_other_timing():
            had = "with" if self.layout.time is None else "without"
            problem = f"has the totals of a file that was imported {had} --time, and they would"
            advice = "if these are other outcomes"
        elif any(self._is_marked("most", beginning) for beginning in beginnings):
            problem = "begins with the rows of a file that was imported before, and they would"
            advice = "import just the new rows or, if all of them are new"
        elif any(self._is_marked("file", piece) for piece in self.table.piece_fingerprints()):
            problem = "holds files that were imported before, and their rows would"
            advice = "import a folder of just the new files or, if all of them are new"
        elif any(self._is_marked("export", source) for source in self.sources):
            problem = "is from a bandit whose totals were imported before, and they would"
            advice = "import it into a fresh bandit or, if it holds only other cells"
        else:
            return
        # The marks may be those of the same import, begun elsewhere a moment ago.
        if not self._is_marked("totals", self.totals.digest):
            raise CommandError(
                f"{self.table.path} {problem} count twice; {advice}, give it a --label of its own"
            )

    def _came_with_other_timing(self) -> bool:
        """Not two files with times: equal totals on other days are other outcomes."""
        kind = "timed" if self.layout.time is None else "totals"
        return self._is_marked(kind, self.totals.digest_without_times)

    def _is_marked(self, kind: str, digest: str) -> bool:
        return self._has_counted(Part([], [""], [0], [0.0]), self._key(kind, digest))

    def _has_counted(self, part: Part, key: str) -> bool:
        try:
            return not self._record(part, key, validate_only=True)
        except InvalidRequestError:  # the server looks at names only when the key is new
            return False

    def _record(
        self, part: Part, key: str, validate_only: bool = False, undo: bool = False
    ) -> bool:
        return self.bandit.record(
            self._contexts(part),
            part.arms,
            part.trials,
            part.successes,
            occurred_at=part.hours,
            squares=part.squares,
            values=part.values,
            value_squares=part.value_squares,
            valued=part.valued,
            key=key,
            keep_key=True,
            validate_only=validate_only,
            undo=undo,
        )

    def _contexts(self, part: Part) -> Contexts:
        buckets = self.bandit.buckets
        if not part.context:
            return [None]
        if self.layout.kind == "segment":
            return part.context[0]
        if self.layout.kind == "hash bucket":
            return list(map(int, part.context[0]))
        numeric = buckets.numbers if isinstance(buckets, Features) else ()
        return {
            name: list(map(float, values)) if name in numeric else values
            for name, values in zip(self.layout.features, part.context, strict=True)
        }

    def _part_key(self, number: int) -> str:
        return self._key(f"part{number}", self.totals.digest)

    def _key(self, kind: str, digest: str) -> str:
        labelled = hashlib.sha256(f"{digest}{self.label!a}".encode()).hexdigest()
        return f"import:{labelled[:32]}:{kind}"


def _mark(part: Part) -> Part:
    return Part([column[:1] for column in part.context], part.arms[:1], [0], [0.0])
