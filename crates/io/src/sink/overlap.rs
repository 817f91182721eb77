//! Keeps an output from replacing an input, or from becoming part of one.

use std::path::{Path, PathBuf};

use samefit_core::{Error, Result};

use crate::listing::{local_paths, relative};
use crate::location::{Location, split_glob, split_version, takes};

pub fn refuse(output: &str, inputs: &[&str]) -> Result<()> {
    for input in inputs {
        let overlaps = match (Location::parse(output)?, Location::parse(input)?) {
            (Location::Path(output), Location::Path(input)) => overlaps_locally(Path::new(output), input),
            (Location::Remote { bucket, key }, Location::Remote { bucket: other, key: input }) => {
                let (folder, pattern) = folder_and_pattern(input);
                let below = Path::new(key).starts_with(folder) && is_part(pattern, &relative(Path::new(key), folder));
                bucket.replace("s3a:", "s3:") == other.replace("s3a:", "s3:") && (key == input || below)
            }
            _ => false,
        };
        if overlaps {
            return Err(Error::file(format!(
                "Writing {output} would replace or change the input {input}. Choose another place for it."
            )));
        }
    }
    Ok(())
}

fn folder_and_pattern(input: &str) -> (&str, Option<&str>) {
    let input = split_version(input).map_or(input, |(table, _)| table);
    split_glob(input).map_or((input, None), |(folder, pattern)| (folder, Some(pattern)))
}

fn is_part(pattern: Option<&str>, relative: &str) -> bool {
    takes(pattern, relative) || relative.starts_with("_delta_log/")
}

fn overlaps_locally(output: &Path, input: &str) -> bool {
    let same =
        |other: &Path| output.is_file() && other.is_file() && same_file::is_same_file(output, other).unwrap_or(false);
    let (folder, pattern) = match Path::new(input) {
        path if path.is_dir() => (input, None),
        path if path.exists() => return same(path),
        _ => folder_and_pattern(input),
    };
    let Ok(real_folder) = Path::new(".").join(folder).canonicalize() else { return false };
    let inside = |path: &Path| path.starts_with(&real_folder) && is_part(pattern, &relative(path, &real_folder));
    let real = resolve(output);
    if inside(&real)
        || std::path::absolute(output).is_ok_and(|path| inside(&path) && !path.iter().any(|part| part == ".."))
    {
        return true;
    }
    // The input may reach the output's file or folder through a link of its own.
    let beside = |file: &Path| {
        let parent = file.parent().and_then(|parent| parent.canonicalize().ok());
        parent.as_deref() == real.parent()
            && real.file_name().is_some_and(|name| is_part(pattern, &relative(&file.with_file_name(name), folder)))
    };
    local_paths(folder, pattern).is_ok_and(|files| files.iter().any(|file| same(file) || beside(file)))
}

/// Where writing to `path` lands, after following links. The file itself needn't exist.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = Path::new(".").join(path);
    for _ in 0..40 {
        let Ok(target) = path.read_link() else { break };
        path.set_file_name(target);
    }
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    folder.zip(path.file_name()).map_or_else(|| path.clone(), |(folder, name)| folder.join(name))
}
