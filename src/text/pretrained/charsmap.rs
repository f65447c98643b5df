//! Validates a `precompiled_charsmap`, which holds SentencePiece's normalisation rules. It has
//! the byte length of a double-array trie, the trie, and the replacements that its leaves point to.

/// Refuses a damaged map, which the libraries would index out of bounds or silently ignore.
pub(super) fn check(map: &[u8]) -> Result<(), &'static str> {
    if map.is_empty() || is_valid(map) == Some(true) {
        return Ok(());
    }
    Err("its normalisation rules are damaged")
}

fn is_valid(map: &[u8]) -> Option<bool> {
    let (trie_bytes, rest) = map.split_first_chunk()?;
    let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*trie_bytes) as usize)?;
    let replacements = std::str::from_utf8(replacements).ok()?;
    let units: Vec<_> = trie.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let is_value = |unit: u32| unit >> 31 == 1;
    let is_valid_node = |(place, &unit): (usize, &u32)| {
        // A node's children, and its value if it has one, fill a block of 256 units.
        let children = place ^ ((unit >> 10) << ((unit & (1 << 9)) >> 6)) as usize;
        let has_value = unit & (1 << 8) != 0;
        let start = || (units[children] & (u32::MAX >> 1)) as usize;
        (children | 255) < units.len() && (!has_value || replacements.is_char_boundary(start()))
    };
    let mut nodes = units.iter().enumerate().filter(|&(_, &unit)| !is_value(unit));
    Some(trie.len() % 4 == 0 && !is_value(*units.first()?) && nodes.all(is_valid_node))
}
