//! Matmul's variants, and which of them suits a shape.

use crate::kernels::Need::{CooperativeMatrix, F16, MoreSharedMemory, Subgroups};
use crate::kernels::launching::{ShaderFile, shader};
use crate::kernels::selection::DeviceTraits;
use crate::kernels::{MAX_LOOP_ITERATIONS, Need, Shape, Variant};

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
    ("SPLIT_K", 0),
    ("HALF", 0),
];

#[rustfmt::skip]
pub(super) const ALL: &[Variant] = &[
    Variant::new("naive", NAIVE, &[("TILE_ROWS", 16), ("TILE_COLUMNS", 16)]).with_slowdown(8),
    Variant::new("shared_tile", SHARED_TILE, &[("TILE_ROWS", 32), ("TILE_COLUMNS", 32)]).with_slowdown(4),

    Variant::new("register_tile", REGISTERS, &[("TILE_ROWS", 16), ("THREAD_COLUMNS", 8)]),
    Variant::new("register_rows", REGISTERS, &[("TILE_ROWS", 4), ("THREAD_COLUMNS", 8)]).taking(|shape| shape.sizes[0] <= MAX_LOOP_ITERATIONS),

    Variant::new("matrix_vector", VECTOR, &[("TILE_ROWS", 4), ("TILE_COLUMNS", 16), ("LANES", 32)]).taking(|shape| shape.sizes[0] <= 64),
    Variant::new("matrix_vector_8", VECTOR, &[("TILE_ROWS", 8), ("TILE_COLUMNS", 16), ("LANES", 32)]).taking(|shape| shape.sizes[0] <= 64),

    Variant::new("shared_blocks", BLOCKS, &[]),
    Variant::new("shared_blocks_32x32", BLOCKS, &[("TILE_ROWS", 32), ("TILE_COLUMNS", 32), ("THREAD_ROWS", 4)]),
    Variant::new("shared_blocks_128x64", BLOCKS, &[("TILE_ROWS", 128), ("THREAD_COLUMNS", 8)]),
    Variant::new("shared_blocks_128x128", BLOCKS, &[("TILE_ROWS", 128), ("TILE_COLUMNS", 128), ("THREAD_COLUMNS", 8)]).needing(&[MoreSharedMemory]),
    Variant::new("split_k", BLOCKS, &[("SPLIT_K", 1)]),
    Variant::new("split_k_128x64", BLOCKS, &[("TILE_ROWS", 128), ("THREAD_COLUMNS", 8), ("SPLIT_K", 1)]),

    Variant::new("cooperative_8", COOPERATIVE, &[("SIDE", 8), ("DEPTH", 32), ("HALF", 1)]).needing(UNITS_OF_8),
    Variant::new("cooperative_8_split_k", COOPERATIVE, &[("SIDE", 8), ("DEPTH", 32), ("HALF", 1), ("SPLIT_K", 1)]).needing(UNITS_OF_8),
    Variant::new("cooperative_16", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1)]).needing(UNITS_OF_16),
    Variant::new("cooperative_16_128x128", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1), ("TILE_ROWS", 128), ("TILE_COLUMNS", 128)]).needing(UNITS_OF_16),
    Variant::new("cooperative_16_split_k", COOPERATIVE, &[("SIDE", 16), ("DEPTH", 32), ("HALF", 1), ("SPLIT_K", 1)]).needing(UNITS_OF_16),
];

/// The counts of rows after which a decoding step's best variant may change.
pub(super) const ROW_CLASSES: [usize; 6] = [4, 8, 16, 64, 256, 1_024];

/// Enough workgroups to keep the 20 to 80 cores of a consumer card busy, with one to six on each.
pub(super) const FULL_GPU: usize = 128;

/// A GPU gets the largest tile of which there are enough to fill it. The rules follow from counts
/// of workgroups, and were not timed.
pub(super) fn preferred(shape: &Shape, traits: DeviceTraits) -> &'static [&'static str] {
    let [m, n, k, _] = shape.sizes;
    if traits.software {
        return if m <= 8 { &["register_rows"] } else { &["register_tile"] };
    }
    let tiles = |rows, columns| m.div_ceil(rows) * n.div_ceil(columns);
    // `matrix_vector` reads the weights again for each tile of rows, which is cheap only while
    // they fit the cache.
    let is_narrow = n.div_ceil(32) < FULL_GPU;
    let needs_splitting = k >= 1024 && 8 * tiles(128, 128) < 3 * FULL_GPU;
    match m {
        ..=4 => &["matrix_vector"],
        5..=16 if is_narrow => &["matrix_vector"],
        5..=64 if is_narrow || m <= 8 => &["matrix_vector_8"],
        _ if needs_splitting && tiles(128, 64) >= 16 && m > 64 => {
            &["cooperative_16_split_k", "cooperative_8_split_k", "split_k_128x64"]
        }
        _ if needs_splitting => &["cooperative_16_split_k", "cooperative_8_split_k", "split_k"],
        65.. if tiles(128, 128) >= FULL_GPU => &[
            "cooperative_16_128x128",
            "cooperative_8",
            "shared_blocks_128x128",
            "shared_blocks_128x64",
        ],
        65.. if 4 * tiles(128, 64) >= 3 * FULL_GPU => {
            &["cooperative_16", "cooperative_8", "shared_blocks_128x64"]
        }
        33.. if 2 * tiles(64, 64) >= FULL_GPU => {
            &["cooperative_16", "cooperative_8", "shared_blocks"]
        }
        // Matrix units can lose on so few rows.
        _ => &["shared_blocks_32x32"],
    }
}
