//! What the user typed for an input or an output.

use samefit_core::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location<'a> {
    /// `-`
    Standard,
    Path(&'a str),
    /// `s3://bucket` and `folder/file`. The key is taken as it is, with no `%` escapes.
    Remote {
        bucket: &'a str,
        key: &'a str,
    },
}

impl<'a> Location<'a> {
    pub fn parse(location: &'a str) -> Result<Self> {
        let is_scheme = |text: &str| text.len() > 1 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some((scheme, rest)) = location.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            return Ok(if location == "-" { Self::Standard } else { Self::Path(location) });
        };
        let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
        let query = rest.split_once('?').map(|(_, query)| query.to_lowercase()).unwrap_or_default();
        let signed = ["sig=", "signature=", "credential=", "token=", "key="].iter().any(|name| query.contains(name));
        // Neither message repeats the location, which may hold a secret.
        match scheme {
            "file" => Ok(Self::Path(rest)),
            "s3" | "s3a" | "gs" | "az" | "abfs" | "abfss" if host.contains(':') || signed => Err(Error::file(format!(
                "A {scheme}:// location can't hold credentials or a port. Give them in environment variables."
            ))),
            "s3" | "s3a" | "gs" | "az" | "abfs" | "abfss" => {
                Ok(Self::Remote { bucket: &location[..scheme.len() + 3 + host.len()], key: key.trim_matches('/') })
            }
            _ => {
                Err(Error::file(format!("{scheme}:// locations aren't supported. Use a path, s3://, gs:// or az://.")))
            }
        }
    }
}

/// Splits `orders@v3` into a Delta table and its version.
pub fn split_version(location: &str) -> Option<(&str, u64)> {
    let (table, version) = location.trim_end_matches('/').rsplit_once("@v")?;
    Some((table, version.parse().ok()?))
}

/// Splits a glob into the folder before its first wildcard, with its slash, and the rest.
pub fn split_glob(path: &str) -> Option<(&str, &str)> {
    let wildcard = path.find(['*', '?', '['])?;
    Some(path.split_at(path[..wildcard].rfind(std::path::is_separator).map_or(0, |slash| slash + 1)))
}

/// Whether a file or folder is a writer's marker or work in progress, such as `_SUCCESS` or `.part-0.crc`.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '~']) || (name.starts_with('_') && !name.contains('=')) || name.ends_with("_$folder$")
}

/// Whether a folder, or a glob's `pattern` within it, takes the file at this `relative` path as data.
/// A pattern that matches a folder takes all that is in it.
pub fn takes(pattern: Option<&str>, relative: &str) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let matches = |pattern: glob::Pattern| {
        let mut ends = relative.match_indices('/').map(|(end, _)| end).chain([relative.len()]);
        ends.any(|end| pattern.matches_with(&relative[..end], options))
    };
    !relative.split('/').any(is_hidden)
        && pattern.is_none_or(|pattern| glob::Pattern::new(pattern.trim_end_matches('/')).is_ok_and(matches))
}
