//! A checkpoint's last tensor is a hash of every byte of the file before it, the header included.

use std::io::{self, BufReader, Read, Write};

use xxhash_rust::xxh3::Xxh3;

pub(super) const CHECKSUM: &str = "checksum";
pub(super) const CHECKSUM_BYTES: usize = size_of::<u128>();

/// Hashes all that is written through it.
pub(super) struct HashingWriter<W> {
    inner: W,
    hash: Xxh3,
}

impl<W: Write> HashingWriter<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hash: Xxh3::new() }
    }

    fn checksum(&self) -> [u8; CHECKSUM_BYTES] {
        self.hash.digest128().to_be_bytes()
    }

    /// Appends the checksum.
    pub fn finish(mut self) -> io::Result<()> {
        let checksum = self.checksum();
        self.inner.write_all(&checksum)
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Whether a file of `length` bytes ends in the checksum of the rest.
pub(super) fn has_valid_checksum(file: impl Read, length: u64) -> io::Result<bool> {
    let mut file = BufReader::with_capacity(1 << 20, file);
    let mut hasher = HashingWriter::new(io::sink());
    io::copy(&mut (&mut file).take(length.saturating_sub(CHECKSUM_BYTES as u64)), &mut hasher)?;
    let mut stored = [0; CHECKSUM_BYTES];
    file.read_exact(&mut stored)?;
    Ok(stored == hasher.checksum())
}
