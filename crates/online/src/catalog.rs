//! What publishing and listing report.

use std::fmt;

use indexmap::IndexMap;
use samefit_core::{Fitted, Result, Role};
use samefit_io::{Reference, Store};
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Published {
    pub name: String,
    pub version: u64,
    /// `name@version`
    pub reference: String,
    /// The fitted file.
    pub location: String,
    /// Each feature's formula.
    pub features: IndexMap<String, String>,
}

#[derive(Debug, Serialize)]
pub struct Catalog {
    pub store: String,
    pub versions: Vec<Published>,
}

impl Published {
    fn new(reference: &Reference, fitted: &Fitted) -> Self {
        let features = fitted.explain().columns.into_iter().filter(|column| column.role == Role::Feature);
        Self {
            name: reference.name.clone(),
            version: reference.version,
            reference: reference.to_string(),
            location: reference.path(),
            features: features.map(|column| (column.name, column.formula)).collect(),
        }
    }
}

/// Adds the next version of `name` or `STORE/name`.
pub fn publish(fitted: &Fitted, name: &str) -> Result<Published> {
    let (store, name) = Store::split(name);
    Ok(Published::new(&store.publish(name, fitted)?, fitted))
}

/// Every version in a store, or those of a name, or one.
pub fn list(store: Option<&str>, wanted: Option<&str>) -> Result<Catalog> {
    let wanted = wanted.map(|wanted| store.map_or_else(|| wanted.into(), |store| format!("{store}/{wanted}")));
    let (store, names) = match wanted.as_deref().map(|wanted| (Reference::resolve(wanted), Store::split(wanted))) {
        None => Store::new(store).versions(None).map(|names| (Store::new(store), names))?,
        Some((reference, (store, name))) => match reference? {
            Some(Reference { name, version, .. }) => (store, [(name, vec![version])].into()),
            None => store.versions_of(name).map(|versions| (store, [(name.into(), versions)].into()))?,
        },
    };
    let describe = |name: &String, version| {
        let reference = Reference { store: store.clone(), name: name.clone(), version };
        Ok(Published::new(&reference, &samefit_io::load_fitted(&reference.path())?))
    };
    let versions = names.iter().flat_map(|(name, versions)| versions.iter().map(|&version| describe(name, version)));
    Ok(Catalog { store: store.location().into(), versions: versions.collect::<Result<_>>()? })
}

impl fmt::Display for Published {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reference)
    }
}

impl fmt::Display for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for version in &self.versions {
            writeln!(f, "{version}")?;
            version.features.iter().try_for_each(|(name, formula)| writeln!(f, "    {name} = {formula}"))?;
        }
        Ok(())
    }
}
