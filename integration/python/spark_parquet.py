"""Writes a partitioned Parquet table with Spark, replaces one partition, and prints what a query then finds in each.

Usage: spark_parquet.py URI PARTITION...          The first partition is the one that is replaced.
"""

import os
import sys

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import array, col, count, get, lit
from pyspark.sql.functions import sum as total

SETTINGS: dict[str, str | int | float | bool | None] = {
    "spark.sql.shuffle.partitions": 2,
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "spark.ui.enabled": False,
    "spark.ui.showConsoleProgress": False,
    "spark.driver.host": "127.0.0.1",
    "spark.local.dir": os.getcwd(),
}


def rows(spark: SparkSession, partitions: list[str], rows_each: int) -> DataFrame:
    """Each partition gets the numbers from 0 up."""
    part = get(array(*map(lit, partitions)), (col("id") / rows_each).cast("int"))
    return spark.range(rows_each * len(partitions)).select((col("id") % rows_each).alias("number"), part.alias("part"))


if __name__ == "__main__":
    table, *names = sys.argv[1:]
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with SparkSession.Builder().master("local[2]").config(map=SETTINGS).getOrCreate() as session:
        rows(session, names, 10_000).write.partitionBy("part").parquet(table)
        rows(session, names[:1], 10).write.partitionBy("part").mode("overwrite").parquet(table)
        for found in session.read.parquet(table).groupBy("part").agg(count("number"), total("number")).collect():
            print(*found, sep="\t")
