//! Maps a weights file, so that it reaches the device without a copy on the heap.

use std::{fs::File, io, path::Path};

pub(crate) fn map_file(path: &Path) -> io::Result<memmap2::Mmap> {
    let file = File::open(path)?;
    // SAFETY: the map is sound while nobody rewrites the file in place. wgformer replaces its
    // files by renaming, which leaves a mapped one whole, and drops the map once it has loaded.
    unsafe { memmap2::Mmap::map(&file) }
}
