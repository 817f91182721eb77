import java.nio.file.{Files, Paths}
import org.apache.spark.sql.SparkSession

/** Applies a query from `samefit export --to spark-sql`. The job needs no samefit and no Python. */
object ApplyFeatures {
  def main(args: Array[String]): Unit = {
    val Array(query, input, output) = args
    val spark = SparkSession.builder().getOrCreate()
    spark.read.parquet(input).createOrReplaceTempView("input")
    spark.sql(Files.readString(Paths.get(query))).write.parquet(output)
    spark.stop()
  }
}
