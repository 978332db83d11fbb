"""Times `lazyctx sql` beside DuckDB and pandas, on generated files, and checks that all give the same rows.

It needs both of those, and GNU time. Each query has a process of its own, and lazyctx an empty cache. Starting Python and
importing a peer are not counted.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

BINARY = Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/lazyctx").resolve()
CSV_ROWS_IN_MB = 20_400
LOG_LINES_IN_MB = 10_900

SUM = "SELECT region, sum(cents) FROM 'sales.csv' GROUP BY 1 ORDER BY 1"
SUM_IN_PANDAS = "pandas.read_csv('sales.csv', usecols=['region', 'cents']).groupby('region').cents.sum().items()"
ERRORS = "SELECT substr(time, 1, 16), count(*) FROM 'app.log' WHERE level = 'error' GROUP BY 1 ORDER BY 1"
ERRORS_IN_DUCKDB = """SELECT line[1:16], count(*) FROM read_csv('app.log', columns={'line': 'VARCHAR'}, delim='\\t', header=false)
    WHERE split_part(line, ' ', 3) = 'ERROR' GROUP BY 1 ORDER BY 1"""
ERRORS_IN_PANDAS = """(lambda log: (log[0] + ' ' + log[1].str[:5]).value_counts().sort_index().items())(
    (lambda log: log[log[2] == 'ERROR'])(pandas.read_csv('app.log', sep=' ', header=None, usecols=[0, 1, 2])))"""
WINDOW = "SELECT count(*) FROM 'app.log' WHERE time >= '2026-03-09 00:20' AND time < '2026-03-09 00:25'"


def generate(folder: Path, megabytes: int) -> None:
    duckdb.sql(f"""COPY (SELECT i AS id, DATE '2024-01-01' + (hash(i) % 900)::INT AS day, 'region ' || hash(i + 1) % 12 AS region,
        'product ' || hash(i + 2) % 5000 AS product, hash(i + 3) % 20 AS units, hash(i + 4) % 100000 AS cents
        FROM range({megabytes * CSV_ROWS_IN_MB}) t(i)) TO '{folder / "sales.csv"}'""")
    duckdb.sql(f"""COPY (SELECT strftime(TIMESTAMP '2026-03-09' + to_milliseconds(i * 2), '%Y-%m-%d %H:%M:%S.%g')
        || CASE hash(i) % 40 WHEN 0 THEN ' ERROR payment refused' WHEN 1 THEN ' WARN slow query' ELSE ' INFO request served' END
        || ' user=' || hash(i + 1) % 90000 || ' took=' || hash(i + 2) % 900 || 'ms req=' || md5(i::TEXT)[1:22]
        FROM range({megabytes * LOG_LINES_IN_MB}) t(i)) TO '{folder / "app.log"}' (HEADER false)""")


def run(folder: Path, command: list[str]) -> tuple[str, float, int]:
    """What it printed, its seconds, and its peak memory in MiB."""
    began = time.perf_counter()
    environment = os.environ | {"LAZYCTX_HOME": str(folder / ".home")}
    done = subprocess.run(["time", "-f", "%M", *command], cwd=folder, env=environment, capture_output=True, text=True, check=True)
    return done.stdout, time.perf_counter() - began, int(done.stderr.split()[-1]) // 1024


def ours(folder: Path, query: str) -> tuple[list[list[str]], float, int]:
    output, seconds, memory = run(folder, [str(BINARY), "sql", query, "--max-tokens", "20000"])
    return [line[2:].split(" | ") for line in output.splitlines() if line.startswith("| ")][1:], seconds, memory


def theirs(folder: Path, module: str, rows: str) -> tuple[list[list[str]], float, int]:
    code = f"""import json, time, {module}
began = time.perf_counter()
rows = [[str(cell) for cell in row] for row in {rows}]
print("\\n" + json.dumps([rows, time.perf_counter() - began]))"""
    output, _, memory = run(folder, [sys.executable, "-c", code])
    found, seconds = json.loads(output.splitlines()[-1])
    return found, seconds, memory


def compare(folder: Path, name: str, query: str, in_duckdb: str, in_pandas: str) -> None:
    results = [ours(folder, query), theirs(folder, "duckdb", f"duckdb.sql({in_duckdb!r}).fetchall()"), theirs(folder, "pandas", in_pandas)]
    assert results[0][0] and all(rows == results[0][0] for rows, _, _ in results), f"{name}: the rows differ"
    print(f"| {name} | {' | '.join(f'{seconds:.2f} s, {memory} MiB' for _, seconds, memory in results)} |", flush=True)


def main() -> None:
    print("| Query | lazyctx | DuckDB | pandas |\n|---|---|---|---|")
    for megabytes in (100, 1000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            generate(folder, megabytes)
            size = {file: (folder / file).stat().st_size // 10**6 for file in ("sales.csv", "app.log")}
            compare(folder, f"A grouped sum, {size['sales.csv']} MB of CSV", SUM, SUM, SUM_IN_PANDAS)
            compare(folder, f"Errors by the minute, {size['app.log']} MB of log", ERRORS, ERRORS_IN_DUCKDB, ERRORS_IN_PANDAS)
            (folder / "sales.csv").unlink()
            run(folder, [str(BINARY), "index"])
            rows, seconds, memory = ours(folder, WINDOW)
            assert rows == [["150000"]]
            print(f"| Five minutes of that log, indexed (150,000 entries) | {seconds:.2f} s, {memory} MiB | | |", flush=True)


if __name__ == "__main__":
    main()
