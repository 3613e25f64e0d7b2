"""Counts words with Spark, in a local session that stays warm.

Each line of standard input, `INPUT OUTPUT`, is answered with the seconds that it took.
"""

import os
import sys
import time

from pyspark.sql import SparkSession
from pyspark.sql.functions import explode, split

SETTINGS: dict[str, str | int | float | bool | None] = {
    # One sorted output file needs one partition; the default of 200 would only slow a small job down.
    "spark.sql.shuffle.partitions": 1,
    "spark.sql.adaptive.enabled": False,
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.driver.host": "127.0.0.1",
    "spark.local.dir": os.getcwd(),
}


def count_words(spark: SparkSession, source: str, destination: str) -> None:
    """DataFrames keep every record inside the JVM."""
    words = spark.read.text(source).select(explode(split("value", " ")).alias("word"))
    words.groupBy("word").count().sortWithinPartitions("word").write.csv(destination, sep="\t")


if __name__ == "__main__":
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with SparkSession.Builder().master("local[*]").config(map=SETTINGS).getOrCreate() as session:
        for request in sys.stdin:
            started = time.perf_counter()
            count_words(session, *request.split())
            print(time.perf_counter() - started, flush=True)
