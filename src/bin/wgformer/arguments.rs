//! The arguments that several commands share.

use std::ffi::OsStr;
use std::path::Path;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use wgformer::lab::{self, ModelSource};
use wgformer::{Corpus, CorpusOptions, Device, DeviceOptions};

use crate::{Outcome, terminal};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArguments {
    /// The adapter, by its index in `wgformer devices` or by part of its name
    #[arg(long, value_name = "INDEX|NAME")]
    device: Option<String>,
    /// The most device memory to use, such as 6GiB [default: what `wgformer devices` shows]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
    /// Use this shader variant, such as matmul=naive; may be repeated
    #[arg(long, value_name = "OPERATION=NAME", value_parser = variant)]
    variant: Vec<(String, String)>,
}

impl DeviceArguments {
    pub fn open(&self) -> Outcome<Device> {
        self.open_for_rank(0)
    }

    /// Unless one is named, the ranks on a machine take the adapters of its best kind in turn.
    pub fn open_for_rank(&self, rank: usize) -> Outcome<Device> {
        let mut options = DeviceOptions::default();
        options.adapter.clone_from(&self.device);
        if self.device.is_none() && rank > 0 {
            // Windows lists each card once for each back end.
            let all = wgformer::adapters()?;
            let is_alike = |&index: &usize| {
                (all[index].kind, &all[index].backend) == (all[0].kind, &all[0].backend)
            };
            let mut turns = (0..all.len()).filter(is_alike).cycle();
            options.adapter = turns.nth(rank).map(|index| index.to_string());
        }
        options.max_memory = self.max_memory;
        options.variants.clone_from(&self.variant);
        let device = Device::open(&options)?;
        terminal::note(format!("device: {}", device.adapter()));
        Ok(device)
    }
}

/// The help for an argument that names a corpus.
pub const DATA_HELP: &str = "One TSV, CSV, JSON Lines, TMX, XLIFF or PO file, or two line-aligned files with the source first";

#[derive(clap::Args)]
pub struct CorpusArguments {
    /// The source's and the target's column: numbers from 1, header names, JSON keys or TMX languages
    #[arg(long, value_name = "A,B", value_parser = columns)]
    columns: Option<[String; 2]>,
}

impl CorpusArguments {
    pub fn open(
        &self,
        paths: &[impl AsRef<Path>],
        source_lang: Option<&str>,
        target_lang: Option<&str>,
    ) -> Outcome<Corpus> {
        let mut options = self.options();
        options.source_lang = source_lang.map(String::from);
        options.target_lang = target_lang.map(String::from);
        Ok(Corpus::open_with(paths, &options)?)
    }

    /// Opens texts and their labels.
    pub fn open_labelled(&self, paths: &[impl AsRef<Path>]) -> Outcome<Corpus> {
        Ok(Corpus::open_with(paths, &self.options().has_labels(true))?)
    }

    fn options(&self) -> CorpusOptions {
        let mut options = CorpusOptions::default();
        options.columns.clone_from(&self.columns);
        options
    }
}

fn columns(text: &str) -> Result<[String; 2], &'static str> {
    let columns: Vec<String> = text.split(',').map(|column| column.trim().into()).collect();
    columns.try_into().or(Err("write two with a comma between them, such as 2,1 or en,de"))
}

/// Parses one of the library's choices, by the name that it has in files.
pub fn choice<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(name.to_lowercase().into_deserializer())
}

/// Offers the operations' own names, and also takes the field's other names for them.
#[derive(Clone)]
pub struct OperationName(PossibleValuesParser);

pub fn operation() -> OperationName {
    OperationName(lab::operations().into())
}

impl TypedValueParser for OperationName {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        match value.to_str().filter(|name| lab::operation_named(name).is_ok()) {
            Some(name) => Ok(name.into()),
            None => self.0.parse_ref(command, argument, value),
        }
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        self.0.possible_values()
    }
}

/// A preset's name, or else a folder or a Hugging Face id.
pub fn model_source(text: &str) -> Result<ModelSource, String> {
    match choice(text) {
        Ok(preset) => Ok(ModelSource::Preset(preset)),
        Err(_) if Path::new(text).is_dir() || text.contains('/') => {
            Ok(ModelSource::Pretrained(text.into()))
        }
        Err(error) => {
            Err(format!("it is not a folder, an id with its owner, or a preset: {error}"))
        }
    }
}

fn variant(text: &str) -> Result<(String, String), &'static str> {
    let (operation, name) =
        text.split_once('=').ok_or("write it as OPERATION=NAME, such as matmul=naive")?;
    Ok((operation.trim().into(), name.trim().into()))
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64());
    // A bare "4" is more likely to mean gigabytes than bytes, but nobody can tell.
    bytes
        .filter(|&bytes| bytes >= 1 << 19)
        .ok_or("write a size with its unit, such as 512MiB or 6GiB".into())
}
