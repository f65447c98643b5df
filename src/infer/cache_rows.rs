//! Hands out runs of a cache's rows to sentences, and takes them back when they finish.

use crate::graph::Span;

pub(super) struct CacheRows {
    capacity: usize,
    /// In order of their first rows.
    taken: Vec<Span>,
}

impl CacheRows {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, taken: Vec::new() }
    }

    /// The first gap of `count` rows.
    pub fn find(&self, count: usize) -> Option<Span> {
        let starts =
            std::iter::once(0).chain(self.taken.iter().map(|span| span.first + span.count));
        let ends = self.taken.iter().map(|span| span.first).chain([self.capacity]);
        starts
            .zip(ends)
            .find(|(start, end)| end - start >= count)
            .map(|(first, _)| Span { first, count })
    }

    pub fn take(&mut self, span: Span) {
        self.taken.insert(self.taken.partition_point(|other| other.first < span.first), span);
    }

    pub fn release(&mut self, span: Span) {
        self.taken.retain(|&other| other != span);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_rows_are_found_again() {
        let mut rows = CacheRows::new(10);
        let spans = [4, 3, 3].map(|count| {
            let span = rows.find(count).unwrap();
            rows.take(span);
            span
        });
        assert_eq!(spans.map(|span| span.first), [0, 4, 7]);
        assert_eq!(rows.find(1), None);
        rows.release(spans[1]);
        assert_eq!(rows.find(4), None);
        assert_eq!(rows.find(2), Some(Span { first: 4, count: 2 }));
    }
}
