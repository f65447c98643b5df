//! Downloads models from the Hugging Face hub, into the cache that Python's libraries use.

mod cache;
mod cancellation;
mod environment;
mod etag;
mod http;
#[cfg(test)]
mod mock;
mod repository;
mod retries;
mod snapshot;
#[cfg(test)]
mod tests;

pub(super) use environment::HubSettings;
pub(super) use snapshot::fetch;
