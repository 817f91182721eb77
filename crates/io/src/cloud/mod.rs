//! Object stores: S3, Google Cloud Storage and Azure. Credentials come from the environment and stay out of messages.

mod upload;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use samefit_core::Result;
use tokio::runtime::{Builder, Runtime};

pub use self::upload::Upload;
use crate::input::{Input, unreadable};
use crate::listing::Found;

/// A bucket or container. Its thread lives as long as it does, so a process may fork between jobs.
#[derive(Clone)]
pub struct Bucket {
    url: Arc<str>,
    pub store: Arc<dyn ObjectStore>,
    runtime: Arc<Runtime>,
}

#[derive(Clone)]
pub struct Object {
    bucket: Bucket,
    path: Path,
    /// Makes a read fail if the object was replaced since it was listed.
    e_tag: Option<String>,
}

impl Bucket {
    pub fn open(url: &str) -> Result<Self> {
        fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
            Arc::new(store)
        }

        let retry = RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        let store = match &url[..2] {
            "s3" => AmazonS3Builder::from_env().with_url(url).with_retry(retry).build().map(shared),
            "gs" => GoogleCloudStorageBuilder::from_env().with_url(url).with_retry(retry).build().map(shared),
            _ => MicrosoftAzureBuilder::from_env().with_url(url).with_retry(retry).build().map(shared),
        };
        let store = store.map_err(|error| unreadable(url, describe(&error)))?;
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        Ok(Self { url: url.into(), store, runtime: runtime.map_err(|error| unreadable(url, error))?.into() })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The object with just this key, if there is one.
    pub fn find(&self, key: &str) -> Result<Option<Input>> {
        if key.is_empty() {
            return Ok(None);
        }
        match self.runtime.block_on(self.store.head(&self.path(key)?)) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(self.listed(found.map_err(|error| self.failed(key, &error))?))),
        }
    }

    pub fn holds_any(&self, folder: &str) -> Result<bool> {
        let first = self.runtime.block_on(self.store.list(Some(&self.path(folder)?)).next());
        Ok(first.transpose().map_err(|error| self.failed(folder, &error))?.is_some())
    }

    pub fn list(&self, folder: &str) -> Result<Found> {
        let prefix = self.path(folder)?;
        let objects = self.runtime.block_on(self.store.list(Some(&prefix)).try_collect::<Vec<_>>());
        let objects = objects.map_err(|error| self.failed(folder, &error))?.into_iter();
        let below = |path: &Path| path.as_ref()[prefix.as_ref().len()..].trim_start_matches('/').to_owned();
        Ok(objects.map(|object| (below(&object.location), self.listed(object))).collect())
    }

    pub fn input(&self, path: Path, size: u64, e_tag: Option<String>) -> Input {
        Input::remote(&format!("{}/{path}", self.url), size, Object { bucket: self.clone(), path, e_tag })
    }

    fn listed(&self, object: ObjectMeta) -> Input {
        self.input(object.location, object.size, object.e_tag)
    }

    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(key).map_err(|error| self.failed(key, &error.into()))
    }

    fn failed(&self, key: &str, error: &object_store::Error) -> samefit_core::Error {
        unreadable(&format!("{}/{key}", self.url), describe(error))
    }
}

impl Object {
    pub fn read(&self, range: Range<u64>) -> Result<Vec<u8>> {
        let options = GetOptions { range: Some(range.into()), if_match: self.e_tag.clone(), ..GetOptions::default() };
        let bytes = self
            .bucket
            .runtime
            .block_on(async { self.bucket.store.get_opts(&self.path, options).await?.bytes().await });
        bytes.map(Vec::from).map_err(|error| self.bucket.failed(self.path.as_ref(), &error))
    }
}

pub fn describe(error: &object_store::Error) -> String {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};
    match error {
        NotFound { .. } => "there is no such bucket or object".into(),
        Precondition { .. } => "it changed while it was being read".into(),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            "access was denied; check the credentials in the environment".into()
        }
        other => without_secrets(&other.to_string()),
    }
}

/// A store's own message, less what could hold a secret: the server's reply, which may quote the request, any URL's
/// query and user, and the value of any credential in the environment.
pub fn without_secrets(message: &str) -> String {
    let (message, reply) = message.split_once(['<', '{', '\n']).unwrap_or((message, ""));
    let code = reply.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let words = message.split_whitespace().chain(code).map(|word| {
        let word = word.split('?').next().unwrap_or_default();
        match (word.split_once("://"), word.rsplit_once('@')) {
            (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
            _ => word.into(),
        }
    });
    let mut message = Vec::from_iter(words).join(" ");
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let secret = ["KEY", "SECRET", "TOKEN", "PASSWORD"].iter().any(|word| name.contains(word));
        if secret && value.len() >= 4 && ["AWS_", "AZURE_", "GOOGLE_"].iter().any(|store| name.starts_with(store)) {
            message = message.replace(&*value, "***");
        }
    }
    message
}
