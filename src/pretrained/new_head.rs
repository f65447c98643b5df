//! Gives a model a classification head for new labels.

use std::collections::HashMap;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::families::Family;
use super::{Model, Network, SentenceSettings};
use crate::error::{Error, Result, note};
use crate::kernels::WeightFormat;
use crate::model::{HeadOutput, ModelConfig, ProblemType, Transformer};

impl Model {
    /// This f32 model as its family's classifier for `labels`. A classifier that has all of them
    /// keeps its head. Otherwise the layers that it lacks are drawn from `seed`, and need training.
    pub async fn with_labels(mut self, labels: Vec<String>, seed: u64) -> Result<Self> {
        // `transformers` knows none of the other settings, and would read texts differently.
        let max_tokens = self.sentence.as_ref().and_then(|settings| settings.max_tokens);
        self.sentence = Some(SentenceSettings { max_tokens, ..SentenceSettings::default() });

        let old = &self.network.transformer;
        let problem_type = ProblemType::SingleLabelClassification;
        if let Some(HeadOutput::Logits { labels: known, problem_type: known_type }) =
            old.config.head.as_ref().map(|head| &head.output)
        {
            if *known_type == problem_type && labels.iter().all(|label| known.contains(label)) {
                return Ok(self);
            }
            note!("the model classifies by other labels, so its last layer is replaced");
        }
        let Some(origin) = &self.origin else {
            let problem =
                "a classifier starts from a pretrained encoder, such as BERT, or from BART";
            return Err(Error::Setting(problem.into()));
        };
        let family = Family::of(&origin.config)?;
        let head =
            family.classifier_head(&origin.config, old.config.width, labels, problem_type)?;
        let config = ModelConfig { head: Some(head), ..old.config.clone() };
        config.validate()?;

        // The weights pass through the host, so that the device never holds two copies of the model.
        let mut kept = HashMap::new();
        for (parameter, description) in old.parameters.iter() {
            if !description.name.starts_with("head.classifier.") {
                kept.insert(description.name.clone(), self.network.read(parameter).await?);
            }
        }
        let device = self.network.device.clone();
        drop(self.network);
        self.network = Network::new(&device, Transformer::new(config), WeightFormat::F32)?;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for (parameter, description) in self.network.transformer.parameters.iter() {
            let values = kept.remove(&description.name);
            let values = values.unwrap_or_else(|| description.starting_values(&mut random));
            self.network.weights.write(device.gpu(), parameter, &values).await?;
        }
        Ok(self)
    }
}
