//! One model on the hub: lists its files, and downloads them into the cache.
//!
//! A file enters the cache only after its status, its size and its hash have been checked.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::cache::{FileState, ModelCache, create_parent, is_commit};
use super::cancellation::Cancellation;
use super::environment::HubSettings;
use super::etag::Etag;
use super::http::{Client, Response, header, number};
use super::retries::{Attempt, Failure, Retries};
use crate::error::{Error, ErrorKind, Result};
use crate::pretrained::options::{Download, LoadOptions};

const MAX_LISTING_BYTES: u64 = 64 << 20;
const ESCAPED_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_SEGMENT.remove(b'/');

pub(super) struct Repository<'a> {
    id: &'a str,
    cache: &'a ModelCache,
    settings: &'a HubSettings,
    options: &'a LoadOptions,
    cancellation: &'a Cancellation,
    metadata_client: Client,
    download_client: Client,
}

/// The commit that a revision stands for, and the names of its files.
pub(super) struct Listing {
    pub commit: String,
    pub files: Vec<String>,
}

/// A file, as the hub describes it.
struct RemoteFile<'a> {
    name: &'a str,
    url_path: String,
    etag: Etag,
    size: u64,
}

impl RemoteFile<'_> {
    fn is_at(&self, path: &Path) -> bool {
        path.metadata().is_ok_and(|file| file.len() == self.size)
            && self.etag.matches(path).is_ok_and(|matches| matches != Some(false))
    }
}

impl<'a> Repository<'a> {
    pub fn new(
        id: &'a str,
        cache: &'a ModelCache,
        settings: &'a HubSettings,
        options: &'a LoadOptions,
        cancellation: &'a Cancellation,
    ) -> Result<Self> {
        let metadata_client = Client::new(settings, settings.metadata_timeout, cancellation)?;
        let download_client = Client::new(settings, settings.download_timeout, cancellation)?;
        Ok(Self { id, cache, settings, options, cancellation, metadata_client, download_client })
    }

    fn retries(&self) -> Retries<'a> {
        Retries::new(self.settings.retry_delay, self.cancellation)
    }

    pub fn list(&self, revision: &str, should_retry: bool) -> Result<Listing> {
        let request = || self.request_listing(revision);
        let listing = if should_retry { self.retries().run(request) } else { request() };
        listing.map_err(|failure| match failure {
            Failure::Status { code: 404, reason, .. } if reason == "RevisionNotFound" => {
                let problem = format!("the hub has this model, but no revision {revision:?} of it");
                Error::file(ErrorKind::NotFound, Path::new(self.id), problem)
            }
            // The hub gives the same answer for a private model as for none.
            Failure::Status { code: 401 | 403 | 404, reason, .. } if reason != "GatedRepo" => {
                let at =
                    if revision == "main" { String::new() } else { format!(" at {revision:?}") };
                let problem = format!(
                    "there is no such folder, and the hub gives no model of that id{at}; check \
                     the spelling, or set HF_TOKEN if it is private or gated"
                );
                Error::file(ErrorKind::NotFound, Path::new(self.id), problem)
            }
            failure => self.explain(failure, "it is not a folder, and the hub did not list it"),
        })
    }

    fn request_listing(&self, revision: &str) -> Attempt<Listing> {
        #[derive(Deserialize)]
        struct Answer {
            sha: String,
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }

        let mut path = format!("/api/models/{}", self.id);
        if revision != "main" {
            path += &format!("/revision/{}", utf8_percent_encode(revision, ESCAPED_IN_SEGMENT));
        }
        let body = self.metadata_client.get(&path, 0)?.into_body();
        let body = body.into_with_config().limit(MAX_LISTING_BYTES).read_to_vec()?;
        let answer =
            serde_json::from_slice(&body).ok().filter(|json: &Answer| is_commit(&json.sha));
        let Some(Answer { sha, siblings }) = answer else {
            return Err(Failure::WrongAnswer("the answer is not a list of files".into()));
        };
        if is_commit(revision) && !sha.eq_ignore_ascii_case(revision) {
            return Err(Failure::WrongAnswer(format!("the answer is for another commit, {sha}")));
        }
        let files = siblings.into_iter().map(|file| file.rfilename).collect();
        Ok(Listing { commit: sha.to_lowercase(), files })
    }

    /// Makes sure that the commit's snapshot has this file, intact. If it has, no request is made.
    pub fn fetch(&self, commit: &str, name: &str) -> Result<()> {
        let state = self.cache.state(commit, name);
        if state == FileState::Intact {
            return Ok(());
        }
        let explain = |failure| self.explain(failure, &format!("cannot download {name}"));
        let file = self.retries().run(|| self.describe(commit, name)).map_err(explain)?;
        let path = self.cache.snapshot(commit).join(name);
        if !file.is_at(&path) {
            if state != FileState::Missing {
                log::warn!("{}: the cached {name} is damaged, so it is downloaded again", self.id);
            }
            let _lock = self.cache.lock(&file.etag, name, self.cancellation)?;
            // The process that held the lock may have downloaded it.
            if !file.is_at(&path) {
                if !file.is_at(&self.cache.blob(&file.etag)) {
                    self.download(&file).map_err(explain)?;
                }
                self.cache.link(commit, name, &file.etag)?;
            }
        }
        self.cache.mark_verified(commit, name);
        Ok(())
    }

    fn describe<'n>(&self, commit: &str, name: &'n str) -> Attempt<RemoteFile<'n>> {
        let url_path =
            format!("/{}/resolve/{commit}/{}", self.id, utf8_percent_encode(name, ESCAPED_IN_PATH));
        // The hub redirects a large file to a storage server, and describes it in the redirect.
        let is_enough = |response: &Response| header(response, "x-linked-size").is_some();
        let response = self.metadata_client.head(&url_path, is_enough)?;
        let etag = header(&response, "x-linked-etag").or(header(&response, "etag"));
        let size = number(&response, "x-linked-size").or(number(&response, "content-length"));
        match (etag.and_then(Etag::parse), size) {
            (Some(etag), Some(size)) => Ok(RemoteFile { name, url_path, etag, size }),
            _ => Err(Failure::WrongAnswer("the server states no size and hash for it".into())),
        }
    }

    /// Downloads a blob. What has arrived stays on disk, so that a retry or a later run resumes it.
    fn download(&self, file: &RemoteFile) -> Attempt<()> {
        let blob = self.cache.blob(&file.etag);
        let partial = blob.with_extension("incomplete");
        create_parent(&blob)?;
        let partial_size = || partial.metadata().map_or(0, |partial| partial.len());
        let mut furthest = partial_size();
        let mut retries = self.retries();
        loop {
            let mut result = self.download_rest(file, &partial);
            if partial_size() > furthest {
                furthest = partial_size();
                retries.record_progress();
            }
            if result.is_ok() && !file.is_at(&partial) {
                result = Err(Failure::WrongHash);
            }
            if matches!(result, Err(Failure::WrongHash)) || result.is_err() && partial_size() == 0 {
                let _ = fs::remove_file(&partial);
            }
            match result {
                Ok(()) => return Ok(fs::rename(&partial, &blob).map_err(Error::writing(&blob))?),
                Err(failure) => retries.wait_after(failure)?,
            }
        }
    }

    /// Makes one request for the bytes that `partial` lacks.
    fn download_rest(&self, file: &RemoteFile, partial: &Path) -> Attempt<()> {
        let unwritable = |error| Error::writing(partial)(error);
        let output = File::options().write(true).create(true).truncate(false).open(partial);
        let mut output = output.map_err(unwritable)?;
        let mut done = output.metadata().map_err(unwritable)?.len();
        if done >= file.size {
            return Ok(());
        }
        let response = self.download_client.get(&file.url_path, done)?;
        if response.status() == 200 {
            done = 0;
        }
        let expected = file.size - done;
        if let Some(length) = response.body().content_length().filter(|&length| length != expected)
        {
            let problem = format!("the server sends {length} bytes in place of {expected}");
            return Err(Failure::WrongAnswer(problem));
        }
        output.seek(SeekFrom::Start(done)).map_err(unwritable)?;
        let mut body = response.into_body().into_reader().take(expected);
        let mut buffer = vec![0; 1 << 18];
        loop {
            if let Some(on_download) = &self.options.on_download {
                on_download(&Download { file: file.name.into(), done, total: file.size });
            }
            self.cancellation.check()?;
            if done == file.size {
                return Ok(output.sync_all().map_err(unwritable)?);
            }
            let count = body.read(&mut buffer).map_err(ureq::Error::from)?;
            if count == 0 {
                let problem = format!("it ended after {done} of {} bytes", file.size);
                return Err(Failure::Connection(problem));
            }
            output.write_all(&buffer[..count]).map_err(unwritable)?;
            done += count as u64;
        }
    }

    fn explain(&self, failure: Failure, what_failed: &str) -> Error {
        match failure {
            // A cancellation closes the connection, which is then not the cause.
            _ if self.cancellation.check().is_err() => Error::Cancelled,
            Failure::Local(error) => error,
            Failure::Status { reason, .. } if reason == "GatedRepo" => Error::file(
                ErrorKind::PermissionDenied,
                Path::new(self.id),
                "this model is gated; accept its terms on the hub, and set HF_TOKEN",
            ),
            failure => Error::Hub(format!("{}: {what_failed}: {failure}", self.id)),
        }
    }
}
