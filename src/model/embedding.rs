//! What a stack reads: embeddings times √width (3.4), plus positions (3.5), then dropout (5.4).

use super::linear::Linear;
use super::residual::layer_norm;
use super::{ModelConfig, Positions};
use crate::graph::{
    Graph, Init, NormWeights, Parameter, Scope, Sinusoids, Tensor, TokenEmbedding, Tokens,
};

pub(super) struct Embedding {
    tokens: TokenEmbedding,
    // The paper has none of the rest.
    learned_positions: Option<(Parameter, usize)>,
    segments: Option<Parameter>,
    norm: Option<NormWeights>,
    projection: Option<Linear>,
}

impl Embedding {
    /// `table` is the one that both stacks share.
    pub fn new(scope: &mut Scope, config: &ModelConfig, table: Parameter) -> Self {
        let design = &config.design;
        let width = design.embedding_width.unwrap_or(config.width);
        let in_halves = Sinusoids { interleaved: false, ..Sinusoids::of_the_paper(width) };
        let (mut sinusoids, mut learned_positions) = (None, None);
        match design.positions {
            Positions::Interleaved => sinusoids = Some(Sinusoids::of_the_paper(width)),
            Positions::SinesThenCosines => sinusoids = Some(in_halves),
            Positions::ShiftedSinusoids { offset } => {
                sinusoids = Some(Sinusoids {
                    first_position: offset,
                    frequencies: in_halves.frequencies - 1.0,
                    ..in_halves
                });
            }
            Positions::Learned { offset } => {
                let shape = [offset + design.max_positions.unwrap_or(0), width];
                learned_positions =
                    Some((scope.declare("positions.weight", &shape, Init::Normal), offset));
            }
            Positions::Relative { .. } => {}
        }
        let scale = if design.scales_embeddings { (width as f32).sqrt() } else { 1.0 };
        let is_all =
            learned_positions.is_none() && design.segments == 0 && !design.normalises_embeddings;
        Self {
            tokens: TokenEmbedding { table, scale, sinusoids, dropout: is_all },
            learned_positions,
            segments: (design.segments > 0)
                .then(|| scope.declare("segments.weight", &[design.segments, width], Init::Normal)),
            norm: design
                .normalises_embeddings
                .then(|| layer_norm(scope.within("embedding_norm"), config, width)),
            projection: design.embedding_width.map(|_| {
                Linear::new(scope.within("embedding_projection"), config, width, config.width)
            }),
        }
    }

    pub fn forward(&self, graph: &mut Graph, tokens: &Tokens) -> Tensor {
        let mut x = graph.embed(tokens, self.tokens);
        if let Some((table, offset)) = self.learned_positions {
            graph.add_positions(&x, tokens, table, offset);
        }
        if let Some(table) = self.segments {
            graph.add_segments(&x, tokens, table);
        }
        if let Some(norm) = self.norm {
            x = graph.add_and_norm(&x, None, norm).1;
        }
        if !self.tokens.dropout {
            x = graph.dropout(&x);
        }
        self.projection.iter().fold(x, |x, projection| projection.onto_residual(graph, &x))
    }
}
