//! Logs in Redis, which several processes share. Each is a string, and scripts read and change many at once.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use redis::io::tcp::TcpSettings;
use redis::{Client, Connection, IntoConnectionInfo, RedisResult, Script};
use samefit_core::{Error, Result};

use super::{Change, Found, Storage, Write};
use crate::log::Mark;
use crate::{random, unavailable};

/// How long Redis has to connect or answer, and the longest that a turn lasts.
const PATIENCE: Duration = Duration::from_secs(2);

/// A command is only sent again this soon, well within the 600 seconds that a commit's number is kept.
const RESEND_WITHIN: Duration = Duration::from_secs(60);

/// For each key, the mark's length and hash. Gives, for each, whether the mark is in the log, and the bytes to read.
static READ: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local found = {}
        for i, key in ipairs(KEYS) do
            local length = tonumber(ARGV[2 * i - 1])
            if length > 0 and redis.call('GETRANGE', key, length - 8, length - 1) == ARGV[2 * i] then
                found[i] = {1, redis.call('GETRANGE', key, length, -1)}
            else
                found[i] = {0, redis.call('GET', key) or ''}
            end
        end
        return found",
    )
});

/// The first key says whose turn it is, and the second which commit this process made last, so that sending one twice is
/// harmless. The arguments are who asks (0 if it only reads) and the commit's number. Then, for each further key, the
/// mark's length and hash, what to do, and the piece. Gives 1 if done, 0 if a log has changed, and -1 to ask again.
static COMMIT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local writes = ARGV[1] ~= '0'
        if writes and redis.call('GET', KEYS[2]) == ARGV[2] then return 1 end
        local turn = writes and redis.call('GET', KEYS[1])
        if turn and turn ~= ARGV[1] then return -1 end
        for i = 3, #KEYS do
            local length = tonumber(ARGV[4 * i - 9])
            if redis.call('STRLEN', KEYS[i]) ~= length
                or (length > 0 and redis.call('GETRANGE', KEYS[i], -8, -1) ~= ARGV[4 * i - 8]) then return 0 end
        end
        if writes then redis.call('SET', KEYS[2], ARGV[2], 'EX', 600) end
        for i = 3, #KEYS do
            local how, piece = ARGV[4 * i - 7], ARGV[4 * i - 6]
            if how == 'append' then redis.call('APPEND', KEYS[i], piece)
            elseif how == 'replace' then redis.call('SET', KEYS[i], piece)
            elseif how ~= '' then redis.call('SET', KEYS[i], piece, 'PX', how) end
        end
        if turn then redis.call('DEL', KEYS[1]) end
        return 1",
    )
});

pub struct Redis {
    name: String,
    client: Client,
    /// Dropped after any error, since a reply may still be on its way.
    connection: Option<Connection>,
    prefix: String,
    /// Tells this process's turn from another's.
    id: u64,
    has_turn: bool,
    commits: u64,
}

impl Redis {
    /// `redis://[user:password@]host[:port][/database][?prefix=NAME]`
    pub fn open(url: &str) -> Result<Self> {
        let wrong = || Error::file("The Redis URL isn't valid. Write it as redis://host:6379/0?prefix=NAME.");
        let url = redis::parse_redis_url(url).ok_or_else(wrong)?;
        let prefix =
            url.query_pairs().find(|(name, _)| name == "prefix").map_or("samefit".into(), |(_, to)| to.into_owned());
        let is_plain = prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte));
        let is_known = url.query_pairs().all(|(name, _)| name == "prefix");
        let mut info = url.into_connection_info().ok().filter(|_| is_plain && is_known).ok_or_else(wrong)?;
        if let (None, Ok(password)) = (info.redis_settings().password(), std::env::var("SAMEFIT_REDIS_PASSWORD")) {
            let settings = info.redis_settings().clone().set_password(password);
            info = info.set_redis_settings(settings);
        }
        let name = format!("redis://{}/{}?prefix={prefix}", info.addr(), info.redis_settings().db());
        let client =
            Client::open(info.set_tcp_settings(TcpSettings::default().set_nodelay(true))).map_err(|_| wrong())?;
        Ok(Self { name, client, connection: None, prefix: prefix + ":", id: random() | 1, has_turn: false, commits: 0 })
    }

    fn key(&self, key: &[u8]) -> Vec<u8> {
        [self.prefix.as_bytes(), key].concat()
    }

    fn ask_once<T>(&mut self, ask: impl Fn(&mut Connection) -> RedisResult<T>) -> RedisResult<T> {
        let connect = || {
            let connection = self.client.get_connection_with_timeout(PATIENCE)?;
            connection.set_read_timeout(Some(PATIENCE))?;
            connection.set_write_timeout(Some(PATIENCE)).map(|()| connection)
        };
        let mut connection = self.connection.take().map_or_else(connect, Ok)?;
        ask(&mut connection).inspect(|_| self.connection = Some(connection))
    }

    /// It may ask twice, since a signal, or a connection that Redis closed while it was idle, says nothing about Redis.
    fn ask<T>(&mut self, ask: impl Fn(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let start = Instant::now();
        let asked = match self.ask_once(&ask) {
            Err(error) if !error.is_timeout() && start.elapsed() < RESEND_WITHIN => self.ask_once(&ask),
            asked => asked,
        };
        asked.map_err(|error| {
            let password =
                self.client.get_connection_info().redis_settings().password().filter(|text| !text.is_empty());
            let why = if error.is_timeout() { "it didn't answer in time".into() } else { error.to_string() };
            let why = password.map_or(why.clone(), |password| why.replace(password, "***"));
            unavailable(format!("Can't use the state in {}: {}.", self.name, why.trim_end_matches('.')))
        })
    }

    /// Asks until it gets an answer, which is as soon as another's turn is over.
    fn wait<T>(&mut self, ask: impl Fn(&mut Connection) -> RedisResult<Option<T>>) -> Result<T> {
        let start = Instant::now();
        while start.elapsed() < 3 * PATIENCE {
            match self.ask(&ask)? {
                Some(answer) => return Ok(answer),
                None => std::thread::sleep(Duration::from_micros(200)),
            }
        }
        Err(unavailable(format!("Other servers keep the state in {} busy. Try again.", self.name)))
    }
}

impl Storage for Redis {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn read(&mut self, wanted: &[(&[u8], Mark)]) -> Result<Vec<Found>> {
        let mut script = READ.prepare_invoke();
        for (key, mark) in wanted {
            script.key(self.key(key)).arg(mark.bytes).arg(&mark.hash.to_le_bytes()[..]);
        }
        let found: Vec<(bool, Vec<u8>)> = self.ask(|connection| script.invoke(connection))?;
        Ok(found
            .into_iter()
            .map(|(goes_on, bytes)| if goes_on { Found::More(bytes) } else { Found::Other(bytes) })
            .collect())
    }

    fn commit(&mut self, changes: &[Change]) -> Result<bool> {
        let writes = changes.iter().any(|change| !matches!(change.write, Write::Nothing));
        let mut script = COMMIT.prepare_invoke();
        self.commits += 1;
        script.key(self.key(b"turn")).arg(if writes || self.has_turn { self.id } else { 0 });
        script.key(self.key(format!("last:{}", self.id).as_bytes())).arg(self.commits);
        for Change { key, seen, write } in changes {
            script.key(self.key(key)).arg(seen.bytes).arg(&seen.hash.to_le_bytes()[..]);
            match write {
                Write::Nothing => script.arg("").arg(""),
                Write::Append(piece) => script.arg("append").arg(piece),
                Write::Replace(piece) => script.arg("replace").arg(piece),
                Write::Expiring(piece, after) => script.arg(after.as_millis().clamp(1, 1 << 52) as u64).arg(piece),
            };
        }
        let is_done =
            self.wait(|connection| script.invoke(connection).map(|done: i8| (done >= 0).then_some(done == 1)))?;
        self.has_turn &= !is_done;
        Ok(is_done)
    }

    fn take_turn(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_turn, true) {
            let mut set = redis::cmd("SET");
            set.arg(self.key(b"turn")).arg(self.id).arg("NX").arg("PX").arg(PATIENCE.as_millis() as u64);
            self.wait(|connection| set.query::<Option<String>>(connection))?;
        }
        Ok(())
    }

    fn delete(&mut self, prefix: &str) -> Result<()> {
        let (pattern, mut cursor) = (format!("{}{prefix}*", self.prefix), 0);
        loop {
            cursor = self.ask(|connection| {
                let (next, keys): (u64, Vec<Vec<u8>>) = redis::cmd("SCAN")
                    .arg(cursor)
                    .arg("MATCH")
                    .arg(&pattern)
                    .arg("COUNT")
                    .arg(1000)
                    .query(connection)?;
                if keys.is_empty() { Ok(next) } else { redis::cmd("UNLINK").arg(keys).exec(connection).map(|()| next) }
            })?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    fn warnings(&mut self) -> Vec<String> {
        // Hosted Redis often refuses CONFIG, and then there is nothing to tell.
        let mut get = |pattern| self.ask(|connection| redis::cmd("CONFIG").arg("GET").arg(pattern).query(connection));
        let settings = ["append*", "maxmemory*"].map(|pattern| get(pattern).unwrap_or_default());
        let settings: HashMap<String, String> = settings.into_iter().flat_map(|found: HashMap<_, _>| found).collect();
        let differs = |name: &str, safe: &str| settings.get(name).is_some_and(|value| value != safe);
        let warnings = [
            (
                differs("appendonly", "yes") || differs("appendfsync", "always"),
                "If Redis crashes it can lose acknowledged events. Give it `appendonly yes` and `appendfsync always`.",
            ),
            (
                differs("maxmemory", "0") && differs("maxmemory-policy", "noeviction"),
                "When Redis is full it will forget history unnoticed. Give it `maxmemory-policy noeviction`.",
            ),
        ];
        warnings.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.into()).collect()
    }
}
