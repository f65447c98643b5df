//! The `…ForSequenceClassification` classes of `transformers`. Each takes one token's hidden state
//! through a dense layer, and then through a linear layer that gives the logits.

use std::collections::BTreeMap;

use super::family::Family;
use crate::error::Result;
use crate::graph::Activation::{self, Relu, Tanh};
use crate::graph::Pooling::{self, Cls, Last};
use crate::model::{DenseConfig, HeadConfig, HeadOutput, ProblemType};
use crate::pretrained::settings::Settings;

pub(in crate::pretrained) const CLASSIFIER_ENDING: &str = "ForSequenceClassification";

struct Layout {
    model_type: &'static str,
    /// The name of the class, without [`CLASSIFIER_ENDING`].
    class: &'static str,
    pooling: Pooling,
    activation: Activation,
    /// The whole names of the two layers. After `|` is the name in a model without a task head.
    dense: &'static str,
    classifier: &'static str,
}

const ROBERTA: Layout = Layout {
    model_type: "roberta",
    class: "Roberta",
    pooling: Cls,
    activation: Tanh,
    dense: "classifier.dense",
    classifier: "classifier.out_proj",
};

const BERT: Layout = Layout {
    model_type: "bert",
    class: "Bert",
    dense: "bert.pooler.dense|pooler.dense",
    classifier: "classifier",
    ..ROBERTA
};

const LAYOUTS: [Layout; 7] = [
    BERT,
    Layout { model_type: "albert", class: "Albert", dense: "albert.pooler|pooler", ..BERT },
    Layout {
        model_type: "distilbert",
        class: "DistilBert",
        activation: Relu,
        dense: "pre_classifier",
        ..BERT
    },
    ROBERTA,
    Layout { model_type: "xlm-roberta", class: "XLMRoberta", ..ROBERTA },
    Layout { model_type: "mpnet", class: "MPNet", ..ROBERTA },
    // BART reads the decoder's state at the last end token, which is the input's last token.
    Layout {
        model_type: "bart",
        class: "Bart",
        pooling: Last,
        activation: Tanh,
        dense: "classification_head.dense",
        classifier: "classification_head.out_proj",
    },
];

impl Family {
    fn layout(&self) -> Option<&'static Layout> {
        LAYOUTS.iter().find(|layout| layout.model_type == self.model_type)
    }

    /// The class that `transformers` classifies with, if wgformer runs it.
    pub fn classifier_class(&self) -> Option<String> {
        self.layout().map(|layout| format!("{}{CLASSIFIER_ENDING}", layout.class))
    }

    /// The head of [`classifier_class`](Self::classifier_class) in a model of this `width`.
    pub fn classifier_head(
        &self,
        config: &Settings,
        width: usize,
        labels: Vec<String>,
        problem_type: ProblemType,
    ) -> Result<HeadConfig> {
        let output = HeadOutput::Logits { labels, problem_type };
        Ok(HeadConfig { output, ..self.pooler(config, width)? })
    }

    /// That head without its last layer. BERT calls this its pooler.
    pub fn pooler(&self, config: &Settings, width: usize) -> Result<HeadConfig> {
        let Some(&Layout { pooling, activation, .. }) = self.layout() else {
            return Err(config.unsupported(format!(
                "wgformer has no classification head for {}, only for {}",
                self.model_type,
                LAYOUTS.map(|layout| layout.model_type).join(", ")
            )));
        };
        Ok(HeadConfig {
            poolings: vec![pooling],
            dense: vec![DenseConfig { width, bias: true, activation }],
            output: HeadOutput::default(),
        })
    }

    /// The head that a classifier's `config.json` describes. It refuses any other model.
    pub fn read_classifier_head(&self, config: &Settings, width: usize) -> Result<HeadConfig> {
        let labels = read_labels(config)?;
        let default = match labels.len() {
            1 => ProblemType::MultiLabelClassification,
            _ => ProblemType::SingleLabelClassification,
        };
        let classes = config.or("architectures", Vec::<String>::new())?;
        let is_classifier = classes.iter().any(|class| class.ends_with(CLASSIFIER_ENDING));
        // Where no class is named, the weights will show whether there is a head.
        if !is_classifier && !classes.is_empty() {
            return Err(config.unsupported(format!(
                "this model ({}) has no sequence-classification head, so it cannot classify or \
                 rerank; choose one that was fine-tuned for that",
                classes.join(", ")
            )));
        }
        self.classifier_head(config, width, labels, config.or("problem_type", default)?)
    }

    /// The names of the tensor that holds a parameter of a classifier's head, the likeliest first.
    pub(super) fn head_names(&self, ours: &str) -> Option<Vec<String>> {
        let (layer, kind) = ours.rsplit_once('.')?;
        let theirs = match layer {
            "head.dense.0" => self.layout()?.dense,
            "head.classifier" => self.layout()?.classifier,
            _ => return None,
        };
        Some(theirs.split('|').map(|name| format!("{name}.{kind}")).collect())
    }
}

fn read_labels(config: &Settings) -> Result<Vec<String>> {
    let Some(names) = config.optional::<BTreeMap<String, serde_json::Value>>("id2label")? else {
        let count: u16 = config.or("num_labels", 2)?;
        return Ok((0..count).map(|id| format!("LABEL_{id}")).collect());
    };
    let label = |id: usize| match names.get(&id.to_string()) {
        // Some models have numbers for labels.
        Some(name) => Ok(name.as_str().map_or_else(|| name.to_string(), String::from)),
        None => Err(config.refuse(format!("id2label has {} labels, but no {id}", names.len()))),
    };
    (0..names.len()).map(label).collect()
}
