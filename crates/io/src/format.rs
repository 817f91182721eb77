//! What a file's name says about its contents.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Text,
    JsonLines,
    Excel,
    Parquet,
    Arrow,
}

/// Compression of a whole file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Gzip,
    Zstd,
}

impl Packing {
    pub fn of(name: &str) -> Option<Self> {
        match last_extension(name).as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

impl Format {
    /// `None` if the extension isn't a known one.
    pub fn of(name: &str) -> Option<Self> {
        match extension(name).as_str() {
            "csv" | "tsv" | "tab" | "psv" | "txt" => Some(Self::Text),
            "jsonl" | "ndjson" | "json" => Some(Self::JsonLines),
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Some(Self::Excel),
            "parquet" | "parq" | "pq" => Some(Self::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Self::Arrow),
            _ => None,
        }
    }
}

/// In lower case, and looking past `.gz` or `.zst`.
pub fn extension(name: &str) -> String {
    match name.rsplit_once('.') {
        Some((stem, _)) if Packing::of(name).is_some() => last_extension(stem),
        _ => last_extension(name),
    }
}

fn last_extension(name: &str) -> String {
    std::path::Path::new(name).extension().map(|found| found.to_string_lossy().to_lowercase()).unwrap_or_default()
}
