"""Runs the benchmark's jobs with DuckDB, on every core.

Each line of standard input, `JOB INPUT OUTPUT`, is answered with the seconds that it took.
"""

import sys
import time

import duckdb

# The text holds only letters and single spaces, so DuckDB is spared quoting and regular expressions.
LINES = "read_csv($input, columns = {'line': 'VARCHAR'}, auto_detect = false, header = false, quote = '')"
QUERIES = {
    "wordcount": f"""
        SELECT word, count(*)
        FROM (SELECT unnest(string_split(line, ' ')) AS word FROM {LINES})
        GROUP BY word
        ORDER BY word""",
    "sort": f"SELECT line FROM {LINES} ORDER BY line",
}

if __name__ == "__main__":
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    for request in sys.stdin:
        job, source, destination = request.split()
        query = f"COPY ({QUERIES[job]}) TO $output (FORMAT csv, DELIMITER '\t', HEADER false)"
        started = time.perf_counter()
        database.execute(query, {"input": source, "output": destination})
        print(time.perf_counter() - started, flush=True)
