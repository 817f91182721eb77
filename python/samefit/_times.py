"""Dates and times from their counts since 1970."""

from datetime import date, datetime, timedelta, timezone


def date_from_days(days: int) -> date:
    return date(1970, 1, 1) + timedelta(days)


def time_from_micros(micros: int, zoned: bool) -> datetime:
    return datetime(1970, 1, 1, tzinfo=timezone.utc if zoned else None) + timedelta(microseconds=micros)
