//! The numbers that change from one run of a recorded program to the next.

/// The kinds of rows that a program works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Source,
    Target,
    /// In decoding, the first target rows: those that choose a token. The rest only read a prompt.
    Choosing,
    /// How many of the choosing rows use each strategy. They may lie in any order.
    Greedy,
    BeamSearch,
    Sampling,
    /// One row for each vector that is pooled from the target rows.
    Pooled,
    /// One row for each example of the whole update, whichever pass it is in.
    Examples,
}

/// One run's sizes and settings. Arrays are indexed by the first two [`Side`]s.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Step {
    /// The rows that this run uses, which are called live. Rows past them hold stale data.
    pub rows: [usize; 2],
    pub choosing_rows: ChoosingRows,
    /// Under gradient accumulation, how many rows of the same update came in earlier passes.
    pub first_row: [usize; 2],
    /// The same two counts for [`Side::Pooled`].
    pub pooled_rows: usize,
    pub first_pooled_row: usize,
    /// The examples in the whole update.
    pub examples: usize,
    /// Dropout's seed, which differs for each update.
    pub seed: u32,
    /// The weight of each token's loss in the gradient: 1 / the update's target tokens.
    pub token_weight: f32,
    pub learning_rate: f32,
}

/// The rows of a decoding step that choose a token, counted by strategy.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChoosingRows {
    pub greedy: usize,
    pub beam_search: usize,
    pub sampling: usize,
}

impl ChoosingRows {
    pub fn total(self) -> usize {
        self.greedy + self.beam_search + self.sampling
    }
}

/// A size that is either fixed or follows a side's live rows, up to a capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Count {
    side: Option<Side>,
    /// Rows of the side that come before this count's first.
    skip: usize,
    limit: usize,
    /// The rows in each block, if this counts blocks.
    per: usize,
    /// A factor that the count is multiplied by.
    times: usize,
}

impl Count {
    pub fn of(side: Side, capacity: usize) -> Self {
        Self { side: Some(side), ..capacity.into() }
    }

    pub fn capacity(self) -> usize {
        self.limit.div_ceil(self.per) * self.times
    }

    pub fn live(self, step: &Step) -> usize {
        let rows = |side| match side {
            Side::Source | Side::Target => step.rows[side as usize],
            Side::Choosing => step.choosing_rows.total(),
            Side::Greedy => step.choosing_rows.greedy,
            Side::BeamSearch => step.choosing_rows.beam_search,
            Side::Sampling => step.choosing_rows.sampling,
            Side::Pooled => step.pooled_rows,
            Side::Examples => step.examples,
        };
        let live = |side| rows(side).saturating_sub(self.skip).min(self.limit);
        self.side.map_or(self.limit, live).div_ceil(self.per) * self.times
    }

    /// The place of this count's first row within the whole update.
    pub fn first_row(self, step: &Step) -> usize {
        let earlier = |side| match side {
            Side::Pooled => step.first_pooled_row,
            _ => step.first_row[side as usize],
        };
        self.skip + self.side.map_or(0, earlier)
    }

    /// Up to `length` rows from `first` on.
    pub fn slice(self, first: usize, length: usize) -> Self {
        debug_assert_eq!((self.per, self.times), (1, 1));
        Self { skip: self.skip + first, limit: length.min(self.limit - first), ..self }
    }

    /// The number of blocks of `rows` that cover this count.
    pub fn blocks(self, rows: usize) -> Self {
        debug_assert_eq!(self.times, 1);
        Self { per: self.per * rows, ..self }
    }

    pub fn times(self, factor: usize) -> Self {
        Self { times: self.times * factor, ..self }
    }
}

impl From<usize> for Count {
    fn from(limit: usize) -> Self {
        Self { side: None, skip: 0, limit, per: 1, times: 1 }
    }
}
