"""Spark's types as Arrow's, and back."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyspark.sql import types as T

from samefit._errors import DataError

_PLAIN: dict[type[T.DataType], Any] = {
    T.NullType: pa.null(),
    T.BooleanType: pa.bool_(),
    T.ByteType: pa.int8(),
    T.ShortType: pa.int16(),
    T.IntegerType: pa.int32(),
    T.LongType: pa.int64(),
    T.FloatType: pa.float32(),
    T.DoubleType: pa.float64(),
    T.StringType: pa.string(),
    T.BinaryType: pa.binary(),
    T.DateType: pa.date32(),
    T.TimestampNTZType: pa.timestamp("us"),
    T.TimestampType: pa.timestamp("us", "UTC"),
    T.DayTimeIntervalType: pa.duration("us"),
}
_SPARK = {arrow: spark for spark, arrow in _PLAIN.items()}

# What Spark has for the Arrow types that it lacks.
_NEAREST = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
}


def to_arrow(spark: T.DataType) -> Any:
    """As far as steps care: a type that can only pass through is given as bytes."""
    if isinstance(spark, T.DecimalType):
        return pa.decimal128(spark.precision, spark.scale)
    if isinstance(spark, (T.CharType, T.VarcharType)):
        return pa.string()
    return _PLAIN.get(type(spark), pa.binary())


def to_spark(name: str, arrow: Any) -> tuple[T.DataType, Any]:
    """The Spark type that holds a column's values, and the Arrow type in which Spark takes them."""
    kind = pa.types
    if kind.is_dictionary(arrow):
        return to_spark(name, arrow.value_type)
    if isinstance(arrow, pa.BaseExtensionType):
        return to_spark(name, arrow.storage_type)
    if kind.is_map(arrow):
        (key, key_arrow), (item, item_arrow) = to_spark(name, arrow.key_type), to_spark(name, arrow.item_type)
        return T.MapType(key, item), pa.map_(key_arrow, item_arrow)
    if kind.is_list(arrow) or kind.is_large_list(arrow) or kind.is_fixed_size_list(arrow):
        item, item_arrow = to_spark(name, arrow.value_type)
        return T.ArrayType(item), pa.list_(item_arrow)
    if kind.is_struct(arrow):
        parts = [(field.name, *to_spark(name, field.type)) for field in arrow]
        return T.StructType([T.StructField(n, s) for n, s, _ in parts]), pa.struct([(n, a) for n, _, a in parts])
    arrow = _nearest(arrow)
    if kind.is_decimal(arrow) and arrow.precision <= 38:
        return T.DecimalType(arrow.precision, arrow.scale), pa.decimal128(arrow.precision, arrow.scale)
    if arrow not in _SPARK:
        raise DataError(f"`{name}` holds values of type {arrow}, which Spark can't take. Drop the column.")
    return _SPARK[arrow](), arrow


def _nearest(arrow: Any) -> Any:
    if pa.types.is_timestamp(arrow):
        return pa.timestamp("us", arrow.tz and "UTC")
    if pa.types.is_duration(arrow):
        return pa.duration("us")
    # By name, since older pyarrows lack the views.
    if str(arrow) in ("large_string", "string_view"):
        return pa.string()
    if str(arrow) in ("large_binary", "binary_view") or pa.types.is_fixed_size_binary(arrow):
        return pa.binary()
    return _NEAREST.get(arrow, arrow)
