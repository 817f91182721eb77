//! Dates (days since 1970) and times (microseconds since 1970), and their text.

use crate::error::Result;

/// A named time zone or a fixed offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Zone(String);

impl Zone {
    pub fn new(name: &str) -> Result<Self> {
        Ok(Self(name.into()))
    }
}

/// A time as it was written.
pub struct Written {
    /// The clock's reading.
    pub micros: i64,
    /// Seconds east of UTC, if the text gave a zone.
    pub offset: Option<i32>,
}

/// Reads `2024-03-09`, and nothing with a time of day.
pub fn parse_date(_text: &str) -> Option<i64> {
    todo!()
}

/// Reads an ISO 8601 date with an optional time of day (after `T` or a space) and zone.
pub fn parse_time(_text: &str) -> Option<Written> {
    todo!()
}

pub fn format_date(days: i64) -> String {
    days.to_string()
}

/// `2024-03-09 23:59:59.5`
pub fn format_time(micros: i64) -> String {
    micros.to_string()
}
