//! The hub's settings, read from the environment as `huggingface_hub` reads them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer timeouts are shortened to this, so that adding one to a clock cannot overflow.
const MAX_TIMEOUT_SECONDS: f64 = 86_400.0;

#[derive(Clone)]
pub(crate) struct HubSettings {
    /// The hub's address, without a final slash.
    pub endpoint: String,
    pub token: Option<String>,
    /// The folder that holds a folder for each cached model.
    pub cache: PathBuf,
    pub is_offline: bool,
    /// How long the hub may stay silent when it is asked about a model or a file.
    pub metadata_timeout: Duration,
    /// How long it may stay silent during a download.
    pub download_timeout: Duration,
    /// The wait before the first retry. It doubles with each further one.
    pub retry_delay: Duration,
    pub proxy: Option<ureq::Proxy>,
}

impl HubSettings {
    pub fn from_environment() -> Result<Self> {
        let settings = Self::read(&|name| std::env::var_os(name), std::env::home_dir())?;
        Ok(Self { proxy: ureq::Proxy::try_from_env(), ..settings })
    }

    /// `home` is the user's folder, which the system knows even where `HOME` is not set.
    pub fn read(lookup: &dyn Fn(&str) -> Option<OsString>, home: Option<PathBuf>) -> Result<Self> {
        let variable = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let text = |name: &str| variable(name).map(|value| value.to_string_lossy().into_owned());
        let path = |name: &str| {
            let path = PathBuf::from(variable(name)?);
            match (path.strip_prefix("~"), &home) {
                (Ok(rest), Some(home)) => Some(home.join(rest)),
                _ => Some(path),
            }
        };
        let is_true = |value: String| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase());
        let timeout = |name: &str| match text(name).map(|text| text.trim().parse::<f64>()) {
            None | Some(Ok(0.0)) => Ok(DEFAULT_TIMEOUT),
            Some(Ok(seconds)) if seconds > 0.0 => {
                Ok(Duration::from_secs_f64(seconds.min(MAX_TIMEOUT_SECONDS)))
            }
            Some(_) => Err(Error::Setting(format!("{name} must be a number of seconds"))),
        };

        let user_cache = path("XDG_CACHE_HOME").or_else(|| Some(home.as_ref()?.join(".cache")));
        let hf_home = path("HF_HOME").or_else(|| Some(user_cache?.join("huggingface")));
        let cache = path("HF_HUB_CACHE")
            .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(hf_home.as_ref()?.join("hub")))
            .ok_or_else(|| {
                Error::Setting(
                    "this user has no home folder to cache models in; set HF_HOME".into(),
                )
            })?;

        let token_path = path("HF_TOKEN_PATH").or_else(|| Some(hf_home?.join("token")));
        let token = text("HF_TOKEN")
            .or_else(|| text("HUGGING_FACE_HUB_TOKEN"))
            .or_else(|| std::fs::read_to_string(token_path?).ok())
            .map(|token| token.trim().to_owned())
            .filter(|token| !token.is_empty())
            .filter(|_| !text("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_some_and(is_true));

        let endpoint = text("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let offline = text("HF_HUB_OFFLINE").or_else(|| text("TRANSFORMERS_OFFLINE"));
        Ok(Self {
            endpoint: endpoint.trim().trim_end_matches('/').into(),
            token,
            cache,
            is_offline: offline.is_some_and(is_true),
            metadata_timeout: timeout("HF_HUB_ETAG_TIMEOUT")?,
            download_timeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT")?,
            retry_delay: Duration::from_millis(500),
            proxy: None,
        })
    }
}
