//! From tokens to vectors.

use crate::graph::{Graph, Parameter, Tensor, Tokens};
use crate::kernels::embed::Embed;

impl Graph<'_> {
    /// `dropout(table[token] · scale + positional_encoding(position))`
    pub fn embed(&mut self, tokens: &Tokens, table: Parameter, scale: f32) -> Tensor {
        let shards = self.weights.shards(table);
        let output = self.tensor(tokens.rows(), shards[0].matrix.columns);
        let embed = Embed { tokens: tokens.ids(), scale, dropout: self.next_dropout() };
        for shard in shards {
            embed.forward(&mut self.recorder, &shard.matrix, shard.first_row, &output);
        }

        let embedded = output.clone();
        self.on_backward(move |pass| {
            let Some(d_output) = pass.received(&embedded) else { return };
            for shard in pass.gradients.shards(table) {
                embed.backward(&mut pass.recorder, &d_output, &shard.matrix, shard.first_row);
            }
        });
        Tensor(output)
    }
}
