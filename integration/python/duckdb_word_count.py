"""Counts words with DuckDB, on every core.

Each line of standard input, `INPUT OUTPUT`, is answered with the seconds that it took.
"""

import sys
import time

import duckdb

# The text holds only letters and single spaces, so DuckDB is spared quoting and regular expressions.
QUERY = """
COPY (
    SELECT word, count(*)
    FROM (
        SELECT unnest(string_split(line, ' ')) AS word
        FROM read_csv($input, columns = {'line': 'VARCHAR'}, auto_detect = false, header = false, quote = '')
    )
    GROUP BY word
    ORDER BY word
) TO $output (FORMAT csv, DELIMITER '\t', HEADER false)
"""

if __name__ == "__main__":
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    for request in sys.stdin:
        source, destination = request.split()
        started = time.perf_counter()
        database.execute(QUERY, {"input": source, "output": destination})
        print(time.perf_counter() - started, flush=True)
