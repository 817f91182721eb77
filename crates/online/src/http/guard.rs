//! Who may ask.

use std::net::{IpAddr, SocketAddr};

use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HOST, HeaderMap, ORIGIN};
use samefit_core::{Error, Result};
use subtle::ConstantTimeEq;

use super::routes::Refusal;

pub fn check_exposure(address: SocketAddr, token: Option<&str>) -> Result<()> {
    match token {
        Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(Error::data("A token is one word of ASCII letters, digits and punctuation."))
        }
        None if !address.ip().is_loopback() => Err(Error::data(format!(
            "Other machines can reach {}, so requests need a token. Put one in SAMEFIT_TOKEN, or in a file that \
             `--token-file` names.",
            address.ip()
        ))),
        _ => Ok(()),
    }
}

/// With no token, the server trusts the programs on its machine, but not the web pages in a browser there.
pub fn admit(headers: &HeaderMap, token: Option<&str>) -> Result<(), Refusal> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    if let Some(token) = token {
        let given = text(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let is_right = |(scheme, given): (&str, &str)| {
            scheme.eq_ignore_ascii_case("bearer") && bool::from(given.trim().as_bytes().ct_eq(token.as_bytes()))
        };
        let wrong =
            || Refusal::new(StatusCode::UNAUTHORIZED, "Give the server's token as `Authorization: Bearer TOKEN`.");
        return given.is_some_and(is_right).then_some(()).ok_or_else(wrong);
    }
    // A browser says where a page's post comes from. A page whose name was rebound to loopback still asks by that name.
    if headers.contains_key(ORIGIN) || !text(HOST).is_none_or(is_local) {
        let message =
            "With no token, this server answers only to `localhost` or a loopback address, and not to web pages.";
        return Err(Refusal::new(StatusCode::FORBIDDEN, message));
    }
    Ok(())
}

fn is_local(host: &str) -> bool {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let name = host.rsplit_once(':').filter(has_port).map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}
