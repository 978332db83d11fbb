"""Labelled questions, and how much of their evidence some text has."""

from __future__ import annotations

import functools
import json
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

Json = dict[str, Any]

ROOT = "docs"
# A page that is only named has answered nothing.
ENOUGH_OF_A_PAGE = 100
QUOTE = re.compile(r"(\d+): (.*)")
PAGE = re.compile(r"\[\d+-\d+\] page (\d+)")


def letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).lower()


@functools.cache
def lines_of(path: Path) -> list[str]:
    return path.read_text(errors="replace").split("\n")


@dataclass(frozen=True)
class Piece:
    """Some of one line: a unit that the ranker scored, or a quote in a reply."""

    doc: str
    line: int
    page: int | None
    text: str


@dataclass
class Evidence:
    """A place in a document: a page, some text, or some lines with the letters of each."""

    doc: str
    page: int | None
    text: str
    lines: dict[int, int]
    # If there are any, a piece counts only if it has one of them.
    answers: list[str]

    @functools.cached_property
    def runs(self) -> set[str]:
        size = min(len(self.text), 12 if self.text.isascii() else 5)
        return {self.text[start : start + size] for start in range(len(self.text) - size + 1)}

    @property
    def is_one_fact(self) -> bool:
        """Any of its pieces will do, and several are no better."""
        return self.page is not None or bool(self.answers)

    def share(self, piece: Piece) -> float:
        if piece.doc != self.doc:
            return 0.0
        if self.page is not None:
            return min(1.0, len(letters(piece.text)) / ENOUGH_OF_A_PAGE) if piece.page == self.page else 0.0
        if self.text:
            own = letters(piece.text)
            return sum(run in own for run in self.runs) / len(self.runs)
        if piece.line not in self.lines:
            return 0.0
        if self.answers:
            return float(any(answer in letters(piece.text) for answer in self.answers))
        return min(len(letters(piece.text)), self.lines[piece.line]) / max(1, sum(self.lines.values()))

    def share_of_all(self, pieces: list[Piece]) -> float:
        if self.text:
            return self.share(Piece(self.doc, 0, None, "".join(piece.text for piece in pieces if piece.doc == self.doc)))
        total = sum(map(self.share, pieces))
        return float(total >= 1) if self.is_one_fact else min(1.0, total)


@dataclass
class Question:
    query: str
    path: str
    also: list[str]
    evidence: list[Evidence]
    # Any one piece of the evidence answers it.
    needs_one: bool

    def share_quoted(self, reply: str) -> float:
        pieces = quotes(reply)
        shares = [evidence.share_of_all(pieces) for evidence in self.evidence]
        return max(shares) if self.needs_one else mean(shares)


def quotes(reply: str) -> list[Piece]:
    doc, page, pieces = "", None, []
    for row in reply.split("\n"):
        if row.startswith("## "):
            doc, page = row[3:].split(" · ")[0].removeprefix(f"{ROOT}/"), None
        elif named := PAGE.match(row):
            page = int(named[1])
        elif quote := QUOTE.match(row):
            pieces.append(Piece(doc, int(quote[1]), page, quote[2]))
    return pieces


def read_evidence(folder: Path, place: Json, answers: list[str]) -> Evidence:
    lines: dict[int, int] = {}
    for first, last in place.get("lines", []):
        source = lines_of(folder / ROOT / place["doc"])
        lines |= {number: len(letters(source[number - 1])) for number in range(first, last + 1)}
    return Evidence(place["doc"], place.get("page"), letters(place.get("text", "")), lines, list(map(letters, answers)))


def read_questions(folder: Path, most: int, is_about_one_document: bool) -> list[Question]:
    """A seeded sample of a set's questions."""
    also_file = folder / "also.json"
    also: Json = json.loads(also_file.read_text()) if also_file.exists() else defaultdict(list)
    rows: list[Json] = [json.loads(row) for row in (folder / "queries.jsonl").read_text().split("\n") if row]
    questions = []
    for row in random.Random(1).sample(rows, min(most, len(rows))):
        scope = row["doc"] if is_about_one_document else row.get("scope", "")
        evidence = [read_evidence(folder, place, row.get("answers", [])) for place in row.get("evidence", [row])]
        path = f"{ROOT}/{scope}".rstrip("/")
        questions.append(Question(row["query"], path, also.get(row["query"], []), evidence, row.get("any", False)))
    return questions
