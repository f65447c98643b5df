//! Matmul's variants, and which of them suits a shape.

use crate::kernels::Need::{CooperativeMatrix, F16, MoreSharedMemory, Subgroups};
use crate::kernels::operation::Target;
use crate::kernels::shader::{ShaderFile, shader};
use crate::kernels::{MAX_TRIPS, Need, Shape, Variant};

const SUM_SPLITS: ShaderFile = shader!("matmul/sum_splits.wgsl");
const NAIVE: &[ShaderFile] = &[shader!("matmul/naive.wgsl")];
const SHARED_TILE: &[ShaderFile] = &[shader!("matmul/shared_tile.wgsl")];
const REGISTERS: &[ShaderFile] = &[shader!("matmul/register_tile.wgsl")];
const BLOCKS: &[ShaderFile] = &[shader!("matmul/shared_blocks.wgsl"), SUM_SPLITS];
const VECTOR: &[ShaderFile] = &[shader!("matmul/matrix_vector.wgsl")];
const COOPERATIVE: &[ShaderFile] = &[shader!("matmul/cooperative.wgsl"), SUM_SPLITS];

const UNITS_OF_8: &[Need] = &[F16, Subgroups, CooperativeMatrix { side: 8 }];
const UNITS_OF_16: &[Need] = &[F16, Subgroups, CooperativeMatrix { side: 16 }, MoreSharedMemory];

pub(super) const DEFAULT_CONSTANTS: &[(&str, usize)] = &[
    ("TILE_ROWS", 64),
    ("TILE_COLUMNS", 64),
    ("THREAD_ROWS", 8),
    ("THREAD_COLUMNS", 4),
    ("DEPTH", 16),
    ("BUFFERS", 1),
    ("SPLIT_K", 0),
    ("HALF", 0),
];

#[rustfmt::skip]
pub(super) const ALL: &[Variant] = &[
    Variant::new("naive", NAIVE, &[("TILE_ROWS", 16), ("TILE_COLUMNS", 16)]),
    Variant::new("shared_tile", SHARED_TILE, &[("TILE_ROWS", 32), ("TILE_COLUMNS", 32)]),

    Variant::new("register_tile", REGISTERS, &[("TILE_ROWS", 16), ("THREAD_COLUMNS", 8)]),
    Variant::new("register_rows", REGISTERS, &[("TILE_ROWS", 4), ("THREAD_COLUMNS", 8)]).taking(|shape| shape.sizes[0] <= MAX_TRIPS),
    Variant::new("register_tile_f16", REGISTERS, &[("TILE_ROWS", 16), ("THREAD_COLUMNS", 8), ("HALF", 1)]).needing(&[F16]),

    Variant::new("matrix_vector", VECTOR, &[("TILE_ROWS", 4), ("TILE_COLUMNS", 16), ("LANES", 32)]).taking(|shape| shape.sizes[0] <= 64),

    Variant::new("shared_blocks", BLOCKS, &[]),
    Variant::new("shared_blocks_32x32", BLOCKS, &[("TILE_ROWS", 32), ("TILE_COLUMNS", 32), ("THREAD_ROWS", 4), ("BUFFERS", 2)]),
    Variant::new("shared_blocks_128x64", BLOCKS, &[("TILE_ROWS", 128), ("THREAD_COLUMNS", 8), ("DEPTH", 8), ("BUFFERS", 2)]),
    Variant::new("shared_blocks_128x128", BLOCKS, &[("TILE_ROWS", 128), ("TILE_COLUMNS", 128), ("THREAD_COLUMNS", 8), ("DEPTH", 8), ("BUFFERS", 2)]).needing(&[MoreSharedMemory]),
    Variant::new("split_k", BLOCKS, &[("SPLIT_K", 1)]),
    Variant::new("shared_blocks_f16", BLOCKS, &[("BUFFERS", 2), ("HALF", 1)]).needing(&[F16]),
    Variant::new("split_k_f16", BLOCKS, &[("BUFFERS", 2), ("HALF", 1), ("SPLIT_K", 1)]).needing(&[F16]),

    Variant::new("cooperative_8", COOPERATIVE, &[("SIDE", 8), ("DEPTH", 32), ("HALF", 1)]).needing(UNITS_OF_8),
    Variant::new("cooperative_8_split_k", COOPERATIVE, &[("SIDE", 8), ("DEPTH", 32), ("HALF", 1), ("SPLIT_K", 1)]).needing(UNITS_OF_8),
    Variant::new("cooperative_16", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1)]).needing(UNITS_OF_16),
    Variant::new("cooperative_16_128x128", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1), ("TILE_ROWS", 128), ("TILE_COLUMNS", 128)]).needing(UNITS_OF_16),
    Variant::new("cooperative_16_split_k", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1), ("SPLIT_K", 1)]).needing(UNITS_OF_16),
];

/// Up to this many rows, a product's time goes to reading its weights.
pub(super) const FEW_ROWS: usize = 8;

/// Enough workgroups to keep the 20 to 130 cores of a GPU busy, with a few on each.
pub(super) const FULL_GPU: usize = 256;

/// A GPU's defaults follow published kernels and the count of workgroups, and were not timed.
pub(super) fn preferred(shape: &Shape, target: Target) -> &'static [&'static str] {
    let [m, n, k, _] = shape.sizes;
    let tiles = |side| m.div_ceil(side) * n.div_ceil(side);
    if target.software && m <= FEW_ROWS {
        &["register_rows"]
    } else if target.software {
        &["register_tile_f16", "register_tile"]
    } else if m <= FEW_ROWS {
        &["matrix_vector"]
    } else if tiles(64) <= FULL_GPU / 2 && k >= 1024 {
        &["cooperative_16_split_k", "cooperative_8_split_k", "split_k_f16", "split_k"]
    } else if tiles(128) >= FULL_GPU {
        &[
            "cooperative_16_128x128",
            "cooperative_8",
            "shared_blocks_f16",
            "shared_blocks_128x128",
            "shared_blocks_128x64",
        ]
    } else if tiles(64) < FULL_GPU / 4 {
        // Matrix units can lose on so few rows.
        &["shared_blocks_32x32"]
    } else {
        &["cooperative_16", "cooperative_8", "shared_blocks_f16", "shared_blocks"]
    }
}
