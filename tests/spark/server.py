"""The Spark that the tests share."""

from pyspark.sql.connect.session import SparkSession

from tests import servers

# Compiling a query or a hot loop takes longer than running it on a few rows.
QUICK = {
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.driver.memory": "2g",
}


def small_server():
    return servers.spark_server(**QUICK)


class Server:
    def __init__(self, url):
        self.url = url
        self.databases = 0
        self.session = SparkSession(url)

    def execute(self, *statements):
        """The rows of the last statement."""
        return [self.session.sql(statement).collect() for statement in statements][-1]

    def emptied(self):
        self.databases += 1
        schemas = {name for (name,) in self.execute("SHOW SCHEMAS")} - {"default"}
        for name in schemas:
            self.execute(f"DROP SCHEMA {name} CASCADE")
        return self.url
