"""The peak memory of Spark's driver, on Linux, while it fits 3 million rows and then 30 million on two executors."""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import samefit as sf

sys.path.insert(0, str(Path(__file__).with_name("yardstick")))
from peers import local_spark
from run import ON_SPARK


def peak(process: int) -> str:
    status = Path(f"/proc/{process}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) // 1024} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        first = Path(folder, "0.parquet")
        # In a child, so that making the table doesn't count.
        if (child := os.fork()) == 0:
            pq.write_table(ON_SPARK.data(), first, row_group_size=125_000)
            os._exit(0)
        os.waitpid(child, 0)
        for copy in range(1, 10):
            os.link(first, Path(folder, f"{copy}.parquet"))
        with local_spark("local-cluster[2,1,1024]") as spark:
            jvm = spark._jvm.java.lang.ProcessHandle.current().pid()
            for rows, path in [(3, first), (30, folder)]:
                sf.Recipe.from_dict(ON_SPARK.recipe()).fit(spark.read.parquet(str(path)))
                print(f"{rows} million rows: Python {peak(os.getpid())}, JVM {peak(jvm)}", flush=True)
