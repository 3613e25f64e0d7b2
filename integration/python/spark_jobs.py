"""Runs the benchmark's jobs with Spark, in a local session that stays warm.

Each line of standard input, `JOB INPUT... OUTPUT`, is answered with the seconds that it took.
DataFrames keep every record inside the JVM, and nothing is sorted unless the job asks for it.
"""

import os
import sys
import time
from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, explode, lit, regexp_extract_all, split

SETTINGS: dict[str, str | int | float | bool | None] = {
    "spark.sql.adaptive.enabled": False,
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
    "spark.local.dir": os.getcwd(),
}


def count_words(spark: SparkSession, text: str) -> DataFrame:
    words = spark.read.text(text).select(explode(split("value", " ")).alias("word"))
    return words.groupBy("word").count().sortWithinPartitions("word")


def grep(spark: SparkSession, text: str) -> DataFrame:
    matches = spark.read.text(text).select(explode(regexp_extract_all("value", lit("dfs[a-z.]+"), 0)).alias("match"))
    return matches.groupBy("match").count().select("count", "match").sortWithinPartitions(col("count").desc())


def total_minutes(spark: SparkSession, logs: str) -> DataFrame:
    rows = spark.read.csv(logs, schema="name STRING, gender STRING, minutes LONG")
    return rows.where(col("gender") == "F").groupBy("name").sum("minutes")


def join(spark: SparkSession, customers: str, orders: str) -> DataFrame:
    names = spark.read.csv(customers, schema="customer STRING, name STRING")
    return names.join(spark.read.csv(orders, schema="customer STRING, item STRING"), "customer")


# Each with its files of output. The default of 200 partitions would only slow Spark down on one machine.
CORES = len(os.sched_getaffinity(0))
JOBS: dict[str, tuple[Callable[..., DataFrame], int]] = {
    "wordcount": (count_words, 1),
    "grep": (grep, 1),
    "minutes": (total_minutes, CORES),
    "join": (join, CORES),
}

if __name__ == "__main__":
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with SparkSession.Builder().master("local[*]").config(map=SETTINGS).getOrCreate() as session:
        for request in sys.stdin:
            name, *sources, destination = request.split()
            job, partitions = JOBS[name]
            session.conf.set("spark.sql.shuffle.partitions", partitions)
            started = time.perf_counter()
            job(session, *sources).write.csv(destination, sep="\t")
            print(time.perf_counter() - started, flush=True)
