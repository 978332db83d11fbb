"""Fits the ranker's weights to folders of labelled questions, or measures it on each set with that set left out.

README.md beside this file has the folders' layout.
"""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import numpy as np
import tiktoken
from model import Example, Fitting, fit, read_trace
from server import serving
from sets import ROOT, Json, Piece, Question, read_questions

WEIGHTS = Path(__file__).parent.parent / "crates" / "search" / "src" / "weights.txt"
# Of this many questions that a set is asked, one is another set's, so that the model learns what having no answer looks like.
ONE_ABSENT_IN = 8
# Having more of the query never makes a unit less likely. That keeps the model sensible on text unlike any that it has seen.
RISING = """sentence rare_words any_words bm25 fit line block page document opening named titles title_fit introduced previous_block together
    only_in_block only_in_document phrase phrase_nearby around_near around_mid around_far after_peak near_peak discussion discussion_odds
    after_first_mention first_mention speaker first_speaker named_time tells_a_time definition bm25_of_best together_of_best
    page_of_best near_of_best mid_of_best far_of_best document_of_best""".split()
FITTING = Fitting(steps=10000, decay=3e-4, rising=RISING)


@dataclass
class Set:
    folder: Path
    questions: list[Question]

    @property
    def is_chinese(self) -> bool:
        return mean(question.query.isascii() for question in self.questions) < 0.5


def example_of(question: Question, about: Json, features: np.ndarray) -> Example | None:
    """`None` if the evidence is not among the units, since that says nothing of how to rank them."""
    if not about["units"]:
        return None
    pieces = [Piece(path.removeprefix(f"{ROOT}/"), line, page, text) for (path, line, page, text, _), _ in about["units"]]
    stands_for = np.array([count for _, count in about["units"]], np.float32)
    priors = np.array([unit[4] for unit, _ in about["units"]], np.float32) + np.log(stands_for)
    shares = np.array([list(map(evidence.share, pieces)) for evidence in question.evidence], np.float32).reshape(-1, len(pieces))
    parts, weights = [], []
    if question.needs_one:
        parts, weights = [(shares * (shares > 0.2)).max(axis=0)], [1.0]
    for evidence, own in zip([] if question.needs_one else question.evidence, shares):
        if evidence.is_one_fact:
            parts.append(own)
            weights.append(1 / len(shares))
            continue
        # Text that happens to share a few words with the evidence is none.
        own = own * (own >= 0.25 * own.max()) * stands_for if evidence.text else own * stands_for
        for unit in np.flatnonzero(own):
            parts.append(np.arange(len(pieces)) == unit)
            weights.append(own[unit] / max(1.0, own.sum()) / len(shares))
    kept = [index for index, part in enumerate(parts) if part.any()]
    if question.evidence and not kept:
        return None
    return Example(features, priors, np.array(parts, np.float32)[kept], np.array(weights, np.float32)[kept])


def collect(binary: Path, one: Set, others: list[Set], work: Path) -> tuple[list[str], list[Example]]:
    """Asks a set's questions, and some of the other sets'. Gives the features' names, and an example for each query."""
    strangers = [question for other in others if other.is_chinese == one.is_chinese for question in other.questions]
    picks = np.random.default_rng(0).permutation(len(strangers))[: len(one.questions) // ONE_ABSENT_IN]
    absent = [replace(own, query=strangers[pick].query, also=[], evidence=[], needs_one=False) for own, pick in zip(one.questions, picks)]
    # Among many documents, some place has a part of anything by chance.
    of_the_folder = [replace(question, path=ROOT) for question in absent if question.path != ROOT]
    trace = work / f"{one.folder.name}.trace"
    trace.write_bytes(b"")
    names, examples = [], []
    with serving(binary, one.folder, work, {"LAZYCTX_RANKER_TRACE": str(trace)}) as server:
        for question in one.questions + absent + of_the_folder:
            server.call("search", {"query": question.query, "path": question.path, "also": question.also, "max_tokens": 100})
            for number, (about, features) in enumerate(read_trace(trace)):
                names = about["features"]
                # An entry of `also` is after one part of the evidence.
                examples.append(example_of(replace(question, needs_one=question.needs_one or number > 0), about, features))
    return names, [example for example in examples if example]


def measure(binary: Path, one: Set, weights: Path, work: Path) -> str:
    """A row of a Markdown table: the share of the evidence in one reply, and that reply's tokens."""
    encoding = tiktoken.get_encoding("o200k_base")
    cells = [one.folder.name, str(len(one.questions))]
    with serving(binary, one.folder, work, {"LAZYCTX_RANKER": str(weights)}) as server:
        for budget, takes_also in ((None, False), (1000, False), (None, True)):
            found, spent = [], []
            for question in (question for question in one.questions if question.also or not takes_also):
                also = question.also if takes_also else None
                reply = server.call("search", {"query": question.query, "path": question.path, "also": also, "max_tokens": budget})
                found.append(100 * question.share_quoted(reply))
                spent.append(len(encoding.encode_ordinary(reply)))
            cells.append(f"{mean(found):.1f}% in {mean(spent):.0f}" if found else "")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, help="folders, each with docs/ and queries.jsonl")
    parser.add_argument("--one-document", nargs="*", default=[], metavar="NAME", help="sets whose questions are each about their own document")
    parser.add_argument("--most", type=int, default=400, help="how many questions are taken from a set")
    parser.add_argument("--take", nargs="*", default=[], metavar="NAME=N", help="the same, for single sets")
    parser.add_argument("--bin", type=Path, default=Path("target/release/lazyctx"))
    parser.add_argument("--leave-out", action="store_true", help="measure, and leave the weights as they are")
    options = parser.parse_args()
    most = {name: int(number) for name, _, number in (entry.partition("=") for entry in options.take)}
    sets = [
        Set(folder.resolve(), read_questions(folder, most.get(folder.name, options.most), folder.name in options.one_document))
        for folder in options.sets
    ]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        collected = [collect(options.bin, one, [other for other in sets if other is not one], work) for one in sets]
        names = collected[0][0]
        if not options.leave_out:
            WEIGHTS.write_text(fit(names, [examples for _, examples in collected], FITTING).text())
            return
        print("| Set | Questions | With no budget | In 1,000 tokens | With `also` |\n|---|---|---|---|---|")
        for one, (_, own) in zip(sets, collected):
            weights = work / "weights.txt"
            weights.write_text(fit(names, [examples for _, examples in collected if examples is not own], FITTING).text())
            print(measure(options.bin, one, weights, work), flush=True)


if __name__ == "__main__":
    main()
