//! How weights are stored on the device: the host's side of `shaders/common/weights.wgsl`.

use half::f16;
use serde::{Deserialize, Serialize};

/// How a loaded model's matrices are stored. Shaders unpack them, and compute in f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WeightFormat {
    /// 32-bit floats, with no rounding.
    #[default]
    F32,
    /// 16-bit floats, in half the memory. On a GPU with matrix units, large products round their
    /// other operand to f16 too, except in T5.
    F16,
    /// Quantized to a byte each, with a scale for every 32 weights, in 28% of the memory.
    Int8,
}

impl WeightFormat {
    /// Packed weights start on a multiple of this many.
    pub(crate) const BLOCK: usize = 32;

    /// The 32-bit words that hold this many weights.
    pub(crate) fn words(self, weights: usize) -> usize {
        match self {
            Self::F32 => weights,
            Self::F16 => weights.div_ceil(2),
            Self::Int8 => weights.div_ceil(Self::BLOCK) * (1 + Self::BLOCK / 4),
        }
    }

    /// The largest magnitude that it holds.
    pub(crate) fn largest(self) -> f32 {
        if self == Self::F16 { f16::MAX.into() } else { f32::MAX }
    }

    /// The length of `weights` must be a multiple of four.
    pub(crate) fn pack(self, weights: &[f32]) -> Vec<u32> {
        let half = |weight: f32| u32::from(f16::from_f32(weight).to_bits());
        match self {
            Self::F32 => bytemuck::cast_slice(weights).into(),
            Self::F16 => {
                weights.chunks(2).map(|pair| half(pair[0]) | half(pair[1]) << 16).collect()
            }
            Self::Int8 => weights.chunks(Self::BLOCK).flat_map(pack_block).collect(),
        }
    }

    /// The values that shaders will read after these weights are packed and unpacked.
    pub(in crate::kernels) fn rounded(self, weights: &[f32]) -> Vec<f32> {
        let round = |block: &[f32]| {
            let scale = scale_of(block);
            let each = |&weight: &f32| match self {
                Self::F32 => weight,
                Self::F16 => f16::from_f32(weight).into(),
                Self::Int8 => f32::from(level(weight, scale)) / 127.0 * scale,
            };
            block.iter().map(each).collect::<Vec<_>>()
        };
        weights.chunks(Self::BLOCK).flat_map(round).collect()
    }
}

fn scale_of(block: &[f32]) -> f32 {
    block.iter().fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs()))
}

fn level(weight: f32, scale: f32) -> i8 {
    (weight / scale * 127.0).round() as i8
}

fn pack_block(block: &[f32]) -> [u32; 9] {
    let (scale, mut words) = (scale_of(block), [0; 9]);
    words[0] = scale.to_bits();
    for (word, quad) in words[1..].iter_mut().zip(block.as_chunks::<4>().0) {
        *word = u32::from_le_bytes(quad.map(|weight| level(weight, scale).cast_unsigned()));
    }
    words
}
