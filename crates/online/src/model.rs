//! A fitted file to serve, and what is known of where it came from.

use std::sync::Arc;

use samefit_core::{Error, Fitted, Result};
use samefit_io::Reference;
use serde::Deserialize;

#[derive(Clone)]
pub enum Origin {
    /// A fitted file, or `name@version`.
    Location(String),
    Fitted(Fitted),
}

#[derive(Clone)]
pub struct Model {
    pub fitted: Fitted,
    /// `name@version`, or the fitted file's checksum.
    pub version: Arc<str>,
    /// What stands for `{version}` in a state's location.
    number: String,
    /// Where its state is by default.
    beside: Option<String>,
}

impl Origin {
    pub fn open(&self) -> Result<Model> {
        let location = match self {
            Self::Location(location) => location,
            Self::Fitted(fitted) => return Ok(fitted.clone().into()),
        };
        let (mut model, beside) = match Reference::resolve(location)? {
            None => (Model::from(samefit_io::load_fitted(location)?), format!("{location}.state")),
            Some(reference) => {
                let (version, number) = (reference.to_string().into(), reference.version.to_string());
                let model =
                    Model { fitted: samefit_io::load_fitted(&reference.path())?, version, number, beside: None };
                (model, format!("{}/{}/state", reference.store.location(), reference.name))
            }
        };
        let beside = beside.strip_prefix("file://").unwrap_or(&beside);
        model.beside = (location != "-" && !beside.contains("://")).then(|| beside.into());
        Ok(model)
    }

    pub(crate) fn is_latest(&self) -> bool {
        matches!(self, Self::Location(location) if location.ends_with("@latest"))
    }

    /// Another version of the same name.
    pub fn at(&self, version: &str) -> Result<Self> {
        let reference = if let Self::Location(location) = self { Reference::resolve(location)? } else { None };
        let Reference { store, name, .. } = reference
            .ok_or_else(|| Error::data("Only a fitted file that is served as `name@version` has versions."))?;
        if version != "latest" && version.parse::<u64>().is_err() {
            return Err(Error::data("A version is a number, or `latest`."));
        }
        Ok(Self::Location(format!("{}/{name}@{version}", store.location())))
    }
}

impl From<Fitted> for Model {
    fn from(fitted: Fitted) -> Self {
        #[derive(Deserialize)]
        struct File {
            checksum: String,
        }

        let File { checksum } = serde_json::from_str(&fitted.to_json()).expect("a fitted file has a checksum");
        Self { fitted, version: checksum.as_str().into(), number: checksum, beside: None }
    }
}

impl Model {
    /// Where its state is, given what the user `named`.
    pub(crate) fn state(&self, named: Option<&str>) -> Result<String> {
        named.map(|named| named.replace("{version}", &self.number)).or_else(|| self.beside.clone()).ok_or_else(|| {
            Error::file("This fitted file needs somewhere to keep state. Give a folder or a redis:// URL as `--state` (`state=`).")
        })
    }
}
