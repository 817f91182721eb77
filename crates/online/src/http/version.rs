//! The fitted file that is being served. A request keeps the one that it began with.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::header::HeaderValue;
use samefit_core::online::Online;
use samefit_core::{Result, Settings};

use super::keeper::Keeper;
use super::{Config, lock, openapi};
use crate::manifest::Intent;
use crate::model::Origin;
use crate::session::{Call, Outcome, Session};

pub struct Version {
    pub label: Arc<str>,
    pub header: HeaderValue,
    pub online: Online,
    pub openapi: Bytes,
    /// Present if it has state.
    pub keeper: Option<Arc<Keeper>>,
    /// Otherwise each request takes one of these, or makes one.
    #[expect(clippy::vec_box, reason = "a session is moved out and back for every request")]
    idle: Mutex<Vec<Box<Session>>>,
}

impl Version {
    /// If it has its state where the `earlier` one has, it takes that over, between two requests.
    pub fn open(origin: &Origin, config: &Config, earlier: Option<&Self>) -> Result<Self> {
        let model = origin.open()?;
        let online = Online::new(&model.fitted)?;
        online.require_functions(&config.options.settings.functions)?;
        let mut keeper = None;
        if online.has_state() {
            let (location, context) = (model.state(config.options.state.as_deref())?, (config.given)(&model.fitted)?);
            let loaded =
                match earlier.and_then(|earlier| earlier.keeper.as_ref()).filter(|old| old.location == location) {
                    Some(old) => Some(keeper.insert(old.clone()).change(model.clone(), context)?),
                    None => {
                        let intent = if earlier.is_some() { Intent::Change } else { Intent::Start };
                        let (session, loaded) = Session::open_for(intent, &model, &config.options, &context)?;
                        keeper = Some(Keeper::start(session, location, config.log.clone()).into());
                        loaded
                    }
                };
            loaded.iter().for_each(|loaded| (config.log)(&loaded.to_string()));
        }
        let openapi = openapi::document(&online, &model.version, config.token.is_some()).to_string().into();
        Ok(Self {
            header: header(&model.version),
            label: model.version,
            online,
            openapi,
            keeper,
            idle: Mutex::default(),
        })
    }

    /// For one with no state.
    pub fn transform(&self, call: &Call, settings: &Settings) -> Result<Outcome> {
        let idle = lock(&self.idle).pop();
        let mut session = idle.unwrap_or_else(|| Session::stateless(&self.online, self.label.clone(), settings).into());
        let outcome = session.transform(call);
        lock(&self.idle).push(session);
        outcome
    }
}

pub fn header(label: &str) -> HeaderValue {
    HeaderValue::from_str(label).unwrap_or(HeaderValue::from_static("unknown"))
}
