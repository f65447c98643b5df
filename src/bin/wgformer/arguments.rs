//! The arguments that several commands share.

use std::path::Path;

use clap::builder::PossibleValuesParser;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use wgformer::lab::{self, ModelSource};
use wgformer::{Corpus, Device, DeviceOptions};

use crate::{Outcome, terminal};

#[derive(clap::Args)]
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
        let mut options = DeviceOptions::default();
        options.adapter.clone_from(&self.device);
        options.max_memory = self.max_memory;
        options.variants.clone_from(&self.variant);
        let device = Device::open(&options)?;
        terminal::note(format!("device: {}", device.adapter()));
        Ok(device)
    }
}

/// Reads one tab-separated file, or two line-aligned ones.
pub fn read_corpus(paths: &[impl AsRef<Path>]) -> Outcome<Corpus> {
    Ok(match paths {
        [path] => Corpus::read(path)?,
        [sources, targets] => Corpus::read_aligned(sources, targets)?,
        _ => {
            return Err(crate::Failure::BadInput(
                "name one tab-separated file, or two line-aligned files".into(),
            ));
        }
    })
}

/// Parses one of the library's choices, by the name that it has in files.
pub fn choice<T: DeserializeOwned>(name: &str) -> Result<T, value::Error> {
    T::deserialize(name.to_lowercase().into_deserializer())
}

pub fn operation() -> PossibleValuesParser {
    lab::operations().into()
}

/// A preset's name, or else a folder.
pub fn model_source(text: &str) -> Result<ModelSource, String> {
    match choice(text) {
        Ok(preset) => Ok(ModelSource::Preset(preset)),
        Err(_) if Path::new(text).is_dir() => Ok(ModelSource::Folder(text.into())),
        Err(error) => Err(format!("it is not a folder, nor a preset: {error}")),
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
