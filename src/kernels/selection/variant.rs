//! One way to compute an operation: its shaders, their constants, and what they need.

use std::fmt;

use crate::gpu::Adapter;
use crate::kernels::launching::ShaderFile;
use crate::kernels::{MAX_LOOP_ITERATIONS, Shape};

#[derive(Clone, Copy)]
pub(crate) struct Variant {
    pub name: &'static str,
    /// The operation defines their order. The forward pass comes first.
    pub shaders: &'static [ShaderFile],
    pub constants: &'static [(&'static str, usize)],
    pub needs: &'static [Need],
    /// The shapes that it handles. Others go to another variant.
    pub takes: fn(&Shape) -> bool,
    /// How many times as long as a good variant it may take. Its work is split more finely for that.
    pub slowdown: u64,
}

/// A feature or limit that a variant needs beyond WebGPU's defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// f16 in shaders. A variant that needs it rounds its operands to f16.
    F16,
    Subgroups,
    CooperativeMatrix {
        side: u32,
    },
    /// 32 KiB of shared memory. WebGPU guarantees only 16.
    MoreSharedMemory,
}

impl Need {
    pub fn is_met_by(self, adapter: &Adapter) -> bool {
        match self {
            Self::F16 => adapter.has("f16"),
            Self::Subgroups => adapter.has("subgroups"),
            Self::CooperativeMatrix { side } => {
                adapter.has("cooperative-matrix")
                    && adapter.cooperative_matrix_sides.contains(&side)
                    // A workgroup is four subgroups or more, and at most 256 threads.
                    && adapter.subgroup_sizes[1] <= 64
            }
            Self::MoreSharedMemory => adapter.max_shared_bytes >= 32 << 10,
        }
    }
}

impl fmt::Display for Need {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::F16 => write!(formatter, "f16"),
            Self::Subgroups => write!(formatter, "subgroups"),
            Self::CooperativeMatrix { side } => {
                write!(formatter, "{side}x{side} cooperative matrices")
            }
            Self::MoreSharedMemory => write!(formatter, "32 KiB of shared memory"),
        }
    }
}

impl Variant {
    pub const fn new(
        name: &'static str,
        shaders: &'static [ShaderFile],
        constants: &'static [(&'static str, usize)],
    ) -> Self {
        Self { name, shaders, constants, needs: &[], takes: |_| true, slowdown: 1 }
    }

    pub const fn needing(self, needs: &'static [Need]) -> Self {
        Self { needs, ..self }
    }

    pub const fn taking(self, takes: fn(&Shape) -> bool) -> Self {
        Self { takes, ..self }
    }

    pub const fn with_slowdown(self, slowdown: u64) -> Self {
        Self { slowdown, ..self }
    }

    /// The one variant of shaders built on `common/cells.wgsl`.
    pub const fn by_quad(shaders: &'static [ShaderFile]) -> [Self; 1] {
        [Self::new("naive", shaders, &[("THREADS", 256)])]
    }

    /// The variants of shaders built on `common/rows.wgsl`.
    pub const fn by_row(shaders: &'static [ShaderFile]) -> [Self; 3] {
        [
            // A thread loops over its row up to three times, four columns at a time. The third size
            // is `top_k`'s k, which bounds the loop that inserts a candidate.
            Self::new("naive", shaders, &[("THREADS", 16), ("LANES", 1), ("SUBGROUPS", 0)])
                .taking(|shape| shape.sizes[1] * (3 + shape.sizes[2]) <= 12 * MAX_LOOP_ITERATIONS),
            Self::new("workgroup", shaders, &[("SUBGROUPS", 0)]),
            Self::new("subgroup", shaders, &[("SUBGROUPS", 1)]).needing(&[Need::Subgroups]),
        ]
    }

    /// The first of its needs that `adapter` does not meet.
    pub fn unmet_need(&self, adapter: &Adapter) -> Option<Need> {
        self.needs.iter().copied().find(|need| !need.is_met_by(adapter))
    }

    pub fn uses_matrix_units(&self) -> bool {
        self.needs.iter().any(|need| matches!(need, Need::CooperativeMatrix { .. }))
    }

    pub fn is_half(&self) -> bool {
        self.needs.contains(&Need::F16)
    }

    pub fn constant(&self, name: &str) -> Option<usize> {
        self.constants.iter().rfind(|(each, _)| *each == name).map(|&(_, value)| value)
    }
}
