//! The expanded shaders of every variant, to read or to hand to another compiler.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::named_or_all;
use super::translation::{ParsedShader, Translation};
use crate::error::{Error, Result};
use crate::kernels::{Need, distinct_launches};

/// A shading language.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ShaderFormat {
    /// As a browser gets it, so without cooperative matrices.
    Wgsl,
    /// For DX12, which has no cooperative matrices: shader model 5.1, or 6.2 where DXC is needed.
    Hlsl,
    /// For Metal.
    Msl,
    /// For Vulkan 1.1, or 1.3 with cooperative matrices. It is the one format that is not text.
    Spirv,
}

/// What [`shaders`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ShaderListing {
    /// One for each variant, shader file and set of constants.
    pub shaders: Vec<ExpandedShader>,
    /// The variants that the format cannot express, each as `operation=variant`.
    pub left_out: BTreeSet<String>,
}

/// One shader, with its template filled in.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExpandedShader {
    /// A name for its file, such as `softmax=subgroup-forward-2.6_2.hlsl`. The number tells apart the
    /// sets of constants, and is the same in every format.
    pub name: String,
    /// The operation.
    pub operation: &'static str,
    /// The variant.
    pub variant: &'static str,
    /// Its template, under `shaders/`.
    pub shader: &'static str,
    /// What it needs beyond WebGPU's defaults.
    pub needs: Vec<String>,
    /// UTF-8 text, or SPIR-V's words.
    #[serde(skip)]
    pub code: Vec<u8>,
}

/// Expands the shaders that one operation's variants launch, or all, with each set of constants that
/// their test cases give them. It needs no adapter.
pub fn shaders(operation: Option<&str>, format: ShaderFormat) -> Result<ShaderListing> {
    let mut listing = ShaderListing::default();
    let mut counts = HashMap::new();
    for launch in distinct_launches(&named_or_all(operation)?) {
        let choice = launch.choice;
        let path = launch.shader.path;
        let file = Path::new(path).file_stem().unwrap_or_default();
        let stem = format!("{}-{}", choice.name(), file.display());
        let number = counts.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);

        let translated = ParsedShader::of(&launch).and_then(|shader| shader.translate(format));
        let translated = translated
            .map_err(|error| Error::Device(format!("{}, {path}: {error}", choice.name())))?;
        let Some(Translation { extension, code }) = translated else {
            listing.left_out.insert(choice.name());
            continue;
        };
        let needs: BTreeSet<_> = launch.needs().iter().map(Need::to_string).collect();
        listing.shaders.push(ExpandedShader {
            name: format!("{stem}-{number}.{extension}"),
            operation: choice.operation.name,
            variant: choice.variant.name,
            shader: path,
            needs: needs.into_iter().collect(),
            code,
        });
    }
    Ok(listing)
}
