"""Fits the weights that score a build's lines to folders of labelled logs, or measures them on projects that are left out.

README.md beside this file has the folders' layout.
"""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np
import tiktoken
from model import Example, Fitting, fit, read_trace
from server import serving
from sets import ROOT, Json

WEIGHTS = Path(__file__).parent.parent / "crates" / "logs" / "src" / "failure" / "weights.txt"
RISING = """failure mention hint rare red red_around hints_around place places_around change failed_step end_near end_far before_totals
    in_test in_diagnostic in_error message location after_report long_after_report before_report after_first named named_around
    troubled_paragraph""".split()
FITTING = Fitting(steps=400, decay=3e-3, rising=RISING)
FOLDS = 10
# Of the lines that are no part of the cause, an example keeps about this many, which then stand for the others.
OTHER_LINES = 400


@dataclass
class Build:
    folder: Path
    about: Json
    example: Example | None = None
    # The labelled lines that have a letter or a digit, for each place that has the whole cause.
    places: tuple[set[int], ...] = ()


def numbers(ranges: list[list[int]]) -> set[int]:
    return {number for first, last in ranges for number in range(first, last + 1)}


def collect(binary: Path, folder: Path, work: Path) -> tuple[list[str], list[Build]]:
    """The features' names, and each log with its example. One that is shown whole or taken for a service's has none."""
    builds = [Build(folder, json.loads(line)) for line in (folder / "queries.jsonl").read_text().splitlines()]
    trace = work / "trace"
    trace.write_bytes(b"")
    names: list[str] = []
    random = np.random.default_rng(0)
    with serving(binary, folder, Path(tempfile.mkdtemp(dir=work)), {"LAZYCTX_BUILDS_TRACE": str(trace)}) as server:
        for build in builds:
            server.call("browse", {"path": f"{ROOT}/{build.about['doc']}", "max_tokens": 100})
            places = [numbers(build.about["lines"]), *(numbers([place]) for place in build.about.get("also_at", []))]
            build.places = tuple(places)
            for about, features in read_trace(trace)[:1]:
                names = about["features"]
                lines = [number for (number, _), _ in about["units"]]
                worded = {number for (number, text), _ in about["units"] if any(map(str.isalnum, text))}
                build.places = tuple(place & worded for place in places if place & worded) or build.places
                is_cause = np.isin(lines, list(places[0]))
                share_kept = min(1.0, OTHER_LINES / len(lines))
                # Lines that look like a failure are few, and are the ones to be told from the cause.
                is_always_kept = is_cause | (features[:, names.index("end_near")] + features[:, names.index("after_report")] > 0.15)
                kept = is_always_kept | (random.random(len(lines)) < share_kept)
                priors = np.where(is_always_kept, 0, -np.log(share_kept))[kept].astype(np.float32)
                causes = random.permutation(np.flatnonzero(is_cause[kept]))[:40]
                if len(causes):
                    parts = (np.arange(kept.sum()) == causes[:, None]).astype(np.float32)
                    build.example = Example(features[kept], priors, parts, np.full(len(causes), 1 / len(causes), np.float32))
    return names, builds


def weights_for(names: list[str], builds: list[Build]) -> str:
    """Each project is a set, so that one with many logs does not decide alone."""
    by_project: dict[str, list[Example]] = {}
    for build in builds:
        if build.example:
            by_project.setdefault(build.about["project"], []).append(build.example)
    return fit(names, list(by_project.values()), FITTING).text()


def measure(binary: Path, builds: list[Build], weights: Path, work: Path) -> list[tuple[Build, float, int]]:
    """The share of each build's cause that one `browse` quotes, and that reply's tokens."""
    encoding = tiktoken.get_encoding("o200k_base")
    results = []
    for folder in {build.folder for build in builds}:
        with serving(binary, folder, Path(tempfile.mkdtemp(dir=work)), {"LAZYCTX_BUILDS": str(weights)}) as server:
            for build in (build for build in builds if build.folder == folder):
                reply = server.call("browse", {"path": f"{ROOT}/{build.about['doc']}"})
                quoted = {int(number) for number in re.findall(r"^(\d+):", reply, re.MULTILINE)}
                share = max(len(place & quoted) / len(place) for place in build.places)
                results.append((build, share, len(encoding.encode_ordinary(reply))))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path, help="folders, each with docs/ and queries.jsonl")
    parser.add_argument("--bin", type=Path, default=Path("target/release/lazyctx"))
    parser.add_argument("--leave-out", action="store_true", help="measure, and leave the weights as they are")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        collected = [collect(options.bin, one.resolve(), work) for one in options.sets]
        names, builds = collected[0][0], [build for _, builds in collected for build in builds]
        if not options.leave_out:
            WEIGHTS.write_text(weights_for(names, builds))
            return
        projects = sorted({build.about["project"] for build in builds})
        results = []
        for fold in range(FOLDS):
            left_out = projects[fold::FOLDS]
            (work / "weights.txt").write_text(weights_for(names, [build for build in builds if build.about["project"] not in left_out]))
            results += measure(options.bin, [build for build in builds if build.about["project"] in left_out], work / "weights.txt", work)
    groups: dict[str, list[tuple[float, int]]] = {}
    for build, share, tokens in results:
        for name in [build.folder.name] + [f"{build.folder.name}, unseen"] * bool(build.about.get("unseen")):
            groups.setdefault(name, []).append((share, tokens))
    print("| Set | Builds | Cause quoted | A third or more | Tokens |\n|---|---|---|---|---|")
    for name, rows in sorted(groups.items()):
        shares, spent = zip(*rows)
        print(f"| {name} | {len(rows)} | {mean(shares):.1%} | {mean(share >= 1 / 3 for share in shares):.1%} | {mean(spent):.0f} |")


if __name__ == "__main__":
    main()
