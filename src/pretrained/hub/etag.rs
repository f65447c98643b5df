//! The name that the hub gives to a file's contents. It is a hash, so it verifies the file.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

/// The SHA-256 of a large file, or the Git object id of a small one. A mirror may use other names.
#[derive(Clone, Debug)]
pub(super) struct Etag(String);

impl Etag {
    /// Reads an `ETag` header or a blob's name. `None` if it would not be safe as a file name.
    pub fn parse(text: &str) -> Option<Self> {
        let name = text.trim_start_matches("W/").trim_matches('"');
        let is_safe =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        (is_safe && (1..=128).contains(&name.len())).then(|| Self(name.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the file has this hash. `None` if this name is not a hash.
    pub fn matches(&self, path: &Path) -> io::Result<Option<bool>> {
        let mut file = File::open(path)?;
        let is_hexadecimal = self.0.bytes().all(|byte| byte.is_ascii_hexdigit());
        let mut hash = match self.0.len() {
            64 if is_hexadecimal => Context::new(&SHA256),
            40 if is_hexadecimal => {
                let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
                hash.update(format!("blob {}\0", file.metadata()?.len()).as_bytes());
                hash
            }
            _ => return Ok(None),
        };
        let mut buffer = vec![0; 1 << 20];
        while let count @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        Ok(Some(hexadecimal(hash.finish().as_ref()).eq_ignore_ascii_case(&self.0)))
    }
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
