//! Looks rows up in tables: tokens, learned positions, segments and relative distances.

use std::mem::offset_of;

use crate::graph::packed::Row;
use crate::graph::{Graph, Parameter, Sinusoids, Tensor, Tokens};
use crate::kernels::embed::{Embed, rank_by_id};
use crate::kernels::{Dropout, Matrix};

#[derive(Clone, Copy)]
pub(crate) struct TokenEmbedding {
    pub table: Parameter,
    pub scale: f32,
    pub sinusoids: Option<Sinusoids>,
    pub dropout: bool,
}

impl Graph<'_> {
    /// `dropout(table[token] · scale + sinusoids(position))`
    pub fn embed(&mut self, tokens: &Tokens, embedding: TokenEmbedding) -> Tensor {
        let TokenEmbedding { table, scale, sinusoids, dropout } = embedding;
        let dropout = if dropout { self.next_dropout() } else { Dropout::default() };
        let output = Tensor(self.tensor(tokens.rows(), self.weights.columns(table)));
        let embed = Embed {
            scale,
            sinusoids,
            dropout,
            ..plain(ranked_keys(tokens, offset_of!(Row, token)), false)
        };
        self.look_up(embed, table, 0, &output);
        output
    }

    /// `x += table[offset + position]`
    pub fn add_positions(&mut self, x: &Tensor, tokens: &Tokens, table: Parameter, offset: usize) {
        self.look_up(plain(ranked_keys(tokens, offset_of!(Row, position)), true), table, offset, x);
    }

    /// `x += table[segment]`
    pub fn add_segments(&mut self, x: &Tensor, tokens: &Tokens, table: Parameter) {
        self.look_up(plain(ranked_keys(tokens, offset_of!(Row, segment)), true), table, 0, x);
    }

    /// A row of `table` for each of `ids`, which are the same in every run.
    pub fn rows_of(&mut self, table: Parameter, ids: &[u32]) -> Tensor {
        let ranked = rank_by_id(ids.iter().copied());
        let entries = ids.iter().zip(ranked).flat_map(|(&id, [row, end])| [id, 0, row, end]);
        let keys = self.recorder.constant(4, entries.collect());
        let output = Tensor(self.tensor(keys.rows, self.weights.columns(table)));
        self.look_up(plain(keys, false), table, 0, &output);
        output
    }

    fn look_up(&mut self, embed: Embed, table: Parameter, offset: usize, output: &Tensor) {
        // The shaders subtract a shard's first id with wrapping, so it may lie below zero.
        let first_id = move |first_row: usize| first_row.wrapping_sub(offset);
        for shard in self.weights.shards(table) {
            embed.forward(&mut self.recorder, &shard.matrix, first_id(shard.first_row), &output.0);
        }
        let output = output.0.clone();
        if let Some(pass) = self.backward.as_mut().filter(|pass| !pass.trains_weights()) {
            return pass.freeze(&output);
        }
        self.on_backward(move |pass| {
            let Some(d_output) = pass.received(&output) else { return };
            for shard in pass.gradient(table) {
                embed.backward(
                    &mut pass.recorder,
                    &d_output,
                    &shard.matrix,
                    first_id(shard.first_row),
                );
            }
        });
    }
}

/// The four columns of a lookup that has a backward pass, given its field's offset in a [`Row`].
fn ranked_keys(tokens: &Tokens, offset: usize) -> Matrix {
    Matrix { columns: 4, ..tokens.field(offset) }
}

fn plain(keys: Matrix, accumulate: bool) -> Embed {
    Embed { tokens: keys, scale: 1.0, sinusoids: None, dropout: Dropout::default(), accumulate }
}
