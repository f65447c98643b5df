//! Tokenized pairs in a file that is mapped into memory, so that a corpus of any size takes no heap.
//!
//! It is a cache, in native byte order. It holds the tokens of every source and target as `u32`,
//! then the offset of each as `u64`, then the caller's metadata (the "note"), then a [`Trailer`].

use std::io::{self, Write};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::batching::Example;
use crate::files::FileBytes;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Trailer {
    tokens: u64,
    pairs: u64,
    /// The hash of every byte before the trailer.
    checksum: u64,
}

pub(crate) struct TokenWriter<'a> {
    file: &'a mut dyn Write,
    hash: Xxh3,
    lengths: Vec<u32>,
}

impl<'a> TokenWriter<'a> {
    pub fn new(file: &'a mut dyn Write) -> Self {
        Self { file, hash: Xxh3::new(), lengths: Vec::new() }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hash.update(bytes);
        self.file.write_all(bytes)
    }

    pub fn push(&mut self, example: &Example) -> io::Result<()> {
        [&example.source, &example.target].into_iter().try_for_each(|side| {
            self.lengths.push(side.len() as u32);
            self.write(bytemuck::cast_slice(side))
        })
    }

    pub fn finish(mut self, note: &[u8]) -> io::Result<()> {
        let lengths = std::mem::take(&mut self.lengths);
        let mut tokens = 0;
        for &length in [0].iter().chain(&lengths) {
            tokens += u64::from(length);
            self.write(&tokens.to_ne_bytes())?;
        }
        self.write(note)?;
        let trailer =
            Trailer { tokens, pairs: lengths.len() as u64 / 2, checksum: self.hash.digest() };
        self.file.write_all(bytemuck::bytes_of(&trailer))
    }
}

pub(crate) struct TokenFile {
    bytes: FileBytes,
    /// The byte position of the table of offsets.
    starts: usize,
    pairs: usize,
}

impl TokenFile {
    /// Returns `None` if the bytes are truncated or corrupt.
    pub fn from_bytes(bytes: FileBytes) -> Option<Self> {
        let (body, trailer) = bytes.split_at(bytes.len().checked_sub(size_of::<Trailer>())?);
        let Trailer { tokens, pairs, checksum } = bytemuck::pod_read_unaligned(trailer);
        let table_end = 4 * u128::from(tokens) + 16 * u128::from(pairs) + 8;
        if table_end > body.len() as u128 || xxh3_64(body) != checksum {
            return None;
        }
        let file = Self { bytes, starts: 4 * tokens as usize, pairs: pairs as usize };
        // The checksum does not cover the counts, so check them against the table's two ends.
        (file.start(0) == 0 && file.start(2 * file.pairs) as u64 == tokens).then_some(file)
    }

    pub fn pairs(&self) -> usize {
        self.pairs
    }

    pub fn note(&self) -> &[u8] {
        &self.bytes[self.starts + 16 * self.pairs + 8..self.bytes.len() - size_of::<Trailer>()]
    }

    /// The token offset of a text. Pair `n` has its source at `2n` and its target at `2n + 1`.
    fn start(&self, side: usize) -> usize {
        bytemuck::pod_read_unaligned::<u64>(&self.bytes[self.starts + 8 * side..][..8]) as usize
    }

    pub fn lengths(&self) -> impl Iterator<Item = [usize; 2]> {
        let length = |side| self.start(side + 1) - self.start(side);
        (0..self.pairs).map(move |pair| [2 * pair, 2 * pair + 1].map(length))
    }

    pub fn example(&self, pair: usize) -> Example {
        let [source, target] = [2 * pair, 2 * pair + 1].map(|side| {
            bytemuck::pod_collect_to_vec(
                &self.bytes[4 * self.start(side)..4 * self.start(side + 1)],
            )
        });
        Example { source, target }
    }
}

#[test]
fn a_token_file_gives_back_its_pairs_and_notices_any_damage() {
    let examples = [(vec![7, 8, 0], vec![0]), (vec![70_000], vec![1, 2, 0])]
        .map(|(source, target)| Example { source, target });
    let mut bytes = Vec::new();
    let mut writer = TokenWriter::new(&mut bytes);
    examples.iter().for_each(|example| writer.push(example).unwrap());
    writer.finish(b"a note").unwrap();
    let open = |bytes: &[u8]| {
        let file = TokenFile::from_bytes(FileBytes::new(bytes.to_vec()))?;
        Some((
            [0, 1].map(|pair| file.example(pair)),
            Vec::from_iter(file.lengths()),
            file.note().to_vec(),
        ))
    };
    assert_eq!(open(&bytes), Some((examples, vec![[3, 1], [1, 3]], b"a note".into())));
    for at in 0..bytes.len() {
        assert_eq!(open(&bytes[..at]), None, "cut at {at}");
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        assert_eq!(open(&changed), None, "changed at {at}");
    }
}
