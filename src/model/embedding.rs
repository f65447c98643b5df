//! A stack's input: token embeddings times √width (3.4), plus positional encodings (3.5), and then
//! dropout (5.4).

use super::linear::Linear;
use super::residual::declare_norm;
use super::{LearnedPositions, ModelConfig, SinusoidKind, StackConfig};
use crate::graph::{
    Graph, Init, NormWeights, Parameter, Role, Scope, Sinusoids, Tensor, TokenEmbedding, Tokens,
};

pub(super) struct Embedding {
    tokens: TokenEmbedding,
    // The paper has none of the fields below.
    learned_positions: Option<(Parameter, LearnedPositions)>,
    segments: Option<Parameter>,
    norm: Option<NormWeights>,
    /// From narrow embeddings to the model's width.
    projection: Option<Linear>,
}

impl Embedding {
    /// `token_table` is the `[vocabulary, width]` embedding that both stacks share.
    pub fn new(
        scope: &mut Scope,
        model: &ModelConfig,
        config: &StackConfig,
        token_table: Parameter,
    ) -> Self {
        let width = model.embedding_width.unwrap_or(model.width);
        let mut table =
            |name, rows| scope.declare(name, &[rows, width], Role::Embedding, Init::Normal);
        let learned_positions = config.learned_positions.map(|learned| {
            let rows = learned.offset + config.max_positions.unwrap_or(0);
            (table("positions.weight", rows), learned)
        });
        let segments = (config.segments > 0).then(|| table("segments.weight", config.segments));
        let norm = config
            .embedding_norm
            .then(|| declare_norm(scope.within("embedding_norm"), config, width));
        let projection = model
            .embedding_width
            .map(|_| Linear::new(scope.within("embedding_projection"), config, width, model.width));
        let tokens = TokenEmbedding {
            table: token_table,
            scale: if config.scales_embeddings { (width as f32).sqrt() } else { 1.0 },
            sinusoids: config.sinusoids.map(|kind| sinusoids(kind, width)),
            // Dropout is fused into the lookup unless another operation must come before it.
            dropout: learned_positions.is_none() && segments.is_none() && norm.is_none(),
        };
        Self { tokens, learned_positions, segments, norm, projection }
    }

    pub fn forward(&self, graph: &mut Graph, tokens: &Tokens) -> Tensor {
        let mut x = graph.embed(tokens, self.tokens);
        if let Some((table, LearnedPositions { offset })) = self.learned_positions {
            graph.add_positions(&x, tokens, table, offset);
        }
        if let Some(table) = self.segments {
            graph.add_segments(&x, tokens, table);
        }
        if let Some(norm) = self.norm {
            (_, x) = graph.add_and_norm(&x, None, norm);
        }
        if !self.tokens.dropout {
            x = graph.dropout(&x);
        }
        match &self.projection {
            Some(projection) => projection.forward_to_residual(graph, &x),
            None => x,
        }
    }
}

fn sinusoids(kind: SinusoidKind, width: usize) -> Sinusoids {
    let interleaved = Sinusoids::of_the_paper(width);
    let in_halves = Sinusoids { interleaved: false, ..interleaved };
    match kind {
        SinusoidKind::Interleaved => interleaved,
        SinusoidKind::SinesThenCosines => in_halves,
        SinusoidKind::Shifted { offset } => Sinusoids {
            first_position: offset,
            frequencies: in_halves.frequencies - 1.0,
            ..in_halves
        },
    }
}
