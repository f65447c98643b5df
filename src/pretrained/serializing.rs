//! Turns a model into the bytes of its files, in wgformer's own format.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use super::file_names::{CONFIG, TARGET_TOKENIZER, WEIGHTS};
use super::model::Model;
use super::origin::Origin;
use super::saved_model::{ConfigFile, FORMAT_VERSION};
use super::settings::to_pretty_json;
use super::weight_file::write_header;
use crate::error::{Error, Result};

impl Model {
    /// Every file of the model, by name, with the weights that are now on the device.
    pub async fn to_files(&self) -> Result<BTreeMap<&'static str, Vec<u8>>> {
        let mut files = self.settings_and_tokenizers()?;
        let weights = files.entry(WEIGHTS).or_default();
        self.write_weights(weights).await.map_err(Error::writing(Path::new(WEIGHTS)))?;
        Ok(files)
    }

    /// Every file but the weights. `config.json` holds the prompt and the generation config too.
    pub(super) fn settings_and_tokenizers(&self) -> Result<BTreeMap<&'static str, Vec<u8>>> {
        let tokenizer = self.tokenizer_files()?;
        let config = ConfigFile {
            format_version: FORMAT_VERSION,
            architecture: self.network.transformer.config.clone(),
            has_target_tokenizer: tokenizer.contents.contains_key(TARGET_TOKENIZER),
            length_ratio: self.generation.length_ratio,
            prompt: self.prompt.clone(),
            generation: self.generation.to_json(),
            origin: self.origin.as_ref().map(Origin::to_stored),
            sentence: self.sentence.clone(),
        };
        let tokenizers = tokenizer.contents.iter().map(|(&name, bytes)| (name, bytes.to_vec()));
        Ok(tokenizers.chain([(CONFIG, to_pretty_json(&config))]).collect())
    }

    /// Writes `model.safetensors`, and reads one tensor at a time from the device.
    pub(super) async fn write_weights(&self, file: &mut dyn Write) -> io::Result<()> {
        let parameters = &self.network.transformer.parameters;
        write_header(file, None, parameters.iter().map(|(_, each)| (&each.name, &each.shape)))?;
        for (parameter, _) in parameters.iter() {
            file.write_all(bytemuck::cast_slice(&self.network.read(parameter).await?))?;
        }
        Ok(())
    }
}
