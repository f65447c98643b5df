//! Allocates the slots of the key/value caches (KV caches). A slot is one row of each layer's cache,
//! and holds the key and the value of one token.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use crate::graph::{AudioWindow, Span};

/// The slots of the self-attention caches. A beam lists its slots, so they need not be adjacent.
#[derive(Default)]
pub(super) struct SelfAttentionSlots {
    free: Vec<u32>,
}

impl SelfAttentionSlots {
    pub fn new(capacity: usize) -> Self {
        Self { free: (0..capacity as u32).rev().collect() }
    }

    /// The scheduler must have reserved them.
    pub fn allocate(&mut self, count: usize) -> Vec<u32> {
        self.free.drain(self.free.len() - count..).rev().collect()
    }

    pub fn free(&mut self, slots: &[u32]) {
        self.free.extend(slots);
    }

    #[cfg(test)]
    pub fn free_count(&self) -> usize {
        self.free.len()
    }
}

/// The slots of the cross-attention caches. Each source takes adjacent slots.
#[derive(Default)]
pub(super) struct CrossAttentionSlots {
    capacity: usize,
    /// Sorted by first slot.
    allocated: Vec<Span>,
    /// By first slot, the window of audio whose keys and values were last written there. All windows
    /// of a model are equally long, so none partly overwrites another.
    encoded: BTreeMap<usize, Weak<AudioWindow>>,
}

impl CrossAttentionSlots {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Takes the first gap of `count` slots, if there is one.
    pub fn allocate(&mut self, count: usize) -> Option<Span> {
        let span_ends = self.allocated.iter().map(|span| span.first + span.count);
        let gap_starts = std::iter::once(0).chain(span_ends);
        let gap_ends = self.allocated.iter().map(|span| span.first).chain([self.capacity]);
        let mut gaps = gap_starts.zip(gap_ends).enumerate();
        let (index, (first, _)) = gaps.find(|(_, (start, end))| end - start >= count)?;
        let span = Span { first, count };
        // A decoder-only model's empty sources take nothing.
        if count > 0 {
            self.allocated.insert(index, span);
        }
        Some(span)
    }

    /// Takes the `count` slots that still hold `window` from an earlier request, if they are free.
    pub fn reclaim(&mut self, window: &Arc<AudioWindow>, count: usize) -> Option<Span> {
        let (&first, _) =
            self.encoded.iter().find(|(_, held)| held.as_ptr() == Arc::as_ptr(window))?;
        let index = self.allocated.binary_search_by_key(&first, |span| span.first).err()?;
        let span = Span { first, count };
        self.allocated.insert(index, span);
        Some(span)
    }

    /// Records that `span` is about to hold `window`. Returns false if it does already.
    pub fn fill(&mut self, span: Span, window: &Arc<AudioWindow>) -> bool {
        let window = Arc::downgrade(window);
        self.encoded.insert(span.first, window.clone()).is_none_or(|old| !old.ptr_eq(&window))
    }

    pub fn free(&mut self, span: Span) {
        self.allocated.retain(|&other| other != span);
    }

    pub fn free_count(&self) -> usize {
        self.capacity - self.allocated.iter().map(|span| span.count).sum::<usize>()
    }
}

#[test]
fn freed_slots_are_allocated_again() {
    let mut slots = CrossAttentionSlots::new(10);
    let spans = [4, 3, 3].map(|count| slots.allocate(count).unwrap());
    assert_eq!(spans.map(|span| span.first), [0, 4, 7]);
    assert_eq!(slots.allocate(1), None);
    slots.free(spans[1]);
    assert_eq!(slots.allocate(4), None);
    assert_eq!(slots.allocate(2), Some(Span { first: 4, count: 2 }));
    assert_eq!(slots.free_count(), 1);
}
