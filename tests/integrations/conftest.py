import os
import shutil
import sys

import pytest


@pytest.fixture(scope="session")
def spark():
    """Two executor processes of one core each, on loopback."""
    sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or "JAVA_HOME" in os.environ):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        options = {
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.executor.memory": "512m",
            "spark.default.parallelism": 3,
            "spark.sql.execution.arrow.maxRecordsPerBatch": 2000,
        }
        builder = sql.SparkSession.builder.master("local-cluster[2,1,512]").config(map=options)
        with builder.getOrCreate() as session:
            yield session
