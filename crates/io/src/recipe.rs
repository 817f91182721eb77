//! Reads a recipe, and the files that it includes.

use std::path::Path;

use samefit_core::{Files, Result};

use crate::read_text;

/// Finds files relative to the recipe at this location or, with none, to the working folder.
pub struct Beside<'a>(pub Option<&'a str>);

impl Files for Beside<'_> {
    fn locate(&self, name: &str, from: Option<&str>) -> String {
        let from = from.or(self.0).map_or("", |from| from.strip_prefix("file://").unwrap_or(from));
        if name.contains("://") {
            return name.into();
        }
        if from.contains("://") && !name.starts_with('/') {
            let mut parts: Vec<_> = from.split('/').collect();
            parts.pop();
            for part in name.split('/').filter(|part| *part != ".") {
                // The scheme and the bucket are the first three.
                if part == ".." { parts.truncate((parts.len() - 1).max(3)) } else { parts.push(part) }
            }
            return parts.join("/");
        }
        let path = Path::new(".").join(Path::new(from).parent().unwrap_or(Path::new(""))).join(name);
        path.canonicalize().unwrap_or(path).to_string_lossy().into()
    }

    fn read(&self, location: &str) -> Result<String> {
        read_text(location)
    }
}
