//! An operation: its variants, which of them to prefer, and the cases that check and time them.

use crate::error::{Error, Result};
use crate::kernels::{Case, Form, Launch, Shape, Variant};

pub(crate) struct Operation {
    pub name: &'static str,
    /// The first is `naive`: the baseline, which runs within WebGPU's default limits.
    pub variants: &'static [Variant],
    /// The constants of variants that do not set their own.
    pub constants: &'static [(&'static str, usize)],
    /// The defaults for a shape, the best first. Those that an adapter cannot run are skipped.
    pub preferred: fn(&Shape, DeviceTraits) -> &'static [&'static str],
    /// The test cases that every variant must pass.
    pub cases: fn() -> Vec<Case>,
    /// Builds a small test case that compiles the same shader as a model's launch, for the
    /// self-check. `None` where `cases` already have every combination of constants.
    pub case_for_launch: Option<fn(&Launch) -> Case>,
    pub benchmark: Benchmark,
}

/// The names of released variants that are gone, which `--variant` and checkpoints may still hold:
/// (operation, former name, successor).
const RETIRED: &[(&str, &str, &str)] = &[
    ("attention", "fused_quads", "tiled_short"),
    ("attention", "tiled_quads", "tiled"),
    ("matmul", "register_tile_f16", "register_tile"),
    ("matmul", "shared_blocks_f16", "shared_blocks"),
    ("matmul", "split_k_f16", "split_k"),
];

/// Other names that the field has for what an operation computes: (operation, names, what its
/// benchmark times). They are written without underscores, which a lookup ignores.
const ALIASES: &[(&str, &[&str], &str)] = &[
    ("matmul", &["gemm", "sgemm", "gemv", "mm", "linear", "dense"], "a bare product"),
    ("activation", &["relu", "gelu", "silu", "swish", "geglu", "swiglu"], "ReLU"),
    ("feed_forward", &["ffn", "mlp"], "the first linear layer and ReLU"),
    ("column_sums", &["reduce", "reduction", "sum", "biasgradient"], "sums down columns"),
    ("attention", &["sdpa", "mha", "flashattention", "selfattention"], "multi-head attention"),
    (
        "add_norm",
        &["layernorm", "rmsnorm", "norm", "residual", "dropout"],
        "dropout, the residual sum and layer norm",
    ),
    ("cross_entropy", &["loss", "xent", "nll", "logsoftmax"], "the loss and its gradient"),
    ("contrastive", &["infonce"], "the loss and its gradient"),
    ("embed", &["embedding", "gather"], "a lookup with sinusoids and dropout"),
    ("optimizer", &["adam", "adamw", "optimiser"], "the gradient norm and Adam"),
    ("blend", &["axpy", "axpby", "lerp"], "a weighted sum of two matrices"),
    ("top_k", &["argmax"], "the K likeliest classes"),
    ("sample", &["sampling", "topp", "multinomial"], "one draw from each row"),
    ("pooling", &["pool", "meanpooling"], "the mean"),
    ("log_mel", &["mel", "spectrogram"], "the mel filter and the logarithm"),
    ("cache", &["kvcache"], "the store of keys and values"),
    ("peak_bandwidth", &["bandwidth", "copy", "memcpy"], "a copy"),
    ("peak_arithmetic", &["flops", "fma"], "multiply-adds in registers"),
];

/// A name as [`ALIASES`] spells it.
fn simplified(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

fn alias(name: &str) -> Option<(&'static str, &'static str)> {
    let name = simplified(name);
    let found = ALIASES.iter().find(|(_, names, _)| names.contains(&name.as_str()));
    found.map(|&(operation, _, timed)| (operation, timed))
}

/// The properties of a device that its default variants depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceTraits {
    pub software: bool,
    /// Whether matmul may round f32 operands to f16, as matrix units need.
    pub half: bool,
    /// Whether the GPU is known to have matrix units.
    pub matrix_units: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Benchmark {
    /// Each dimension's name and largest size.
    pub dimensions: &'static [(&'static str, usize)],
    /// The forms that it has besides [`Form::Plain`].
    pub forms: &'static [Form],
    pub hardware_shapes: &'static [&'static str],
    pub software_shapes: &'static [&'static str],
    pub case: fn(&Shape) -> Case,
    /// The same with operands in f16, where that changes which variant is fastest.
    pub mixed_case: Option<fn(&Shape) -> Case>,
    pub cost: fn(&Shape) -> Cost,
}

/// The minimum work that any variant must do.
#[derive(Clone, Copy)]
pub(crate) struct Cost {
    /// Zero for a memory-bound operation.
    pub flops: f64,
    /// The floats moved if each input is read once and each output is written once.
    pub floats_moved: f64,
}

impl Cost {
    /// An operation that moves this many matrices of the shape's first two sizes.
    pub fn of_matrices(count: usize, shape: &Shape) -> Self {
        Self {
            flops: 0.0,
            floats_moved: count as f64 * shape.sizes[0] as f64 * shape.sizes[1] as f64,
        }
    }
}

impl Benchmark {
    /// For an operation on one `[rows, columns]` matrix.
    pub const fn of_rows(case: fn(&Shape) -> Case, cost: fn(&Shape) -> Cost) -> Self {
        Self {
            dimensions: &[("ROWS", crate::kernels::MAX_LOOP_ITERATIONS), ("COLUMNS", 1 << 20)],
            forms: &[],
            hardware_shapes: &["4096x128", "16384x1024"],
            software_shapes: &["1024x512"],
            case,
            mixed_case: None,
            cost,
        }
    }
}

/// [`Operation::preferred`] where there is one variant.
pub(crate) fn only_naive(_: &Shape, _: DeviceTraits) -> &'static [&'static str] {
    &["naive"]
}

/// [`Operation::preferred`] for [`Variant::by_row`].
pub(crate) fn by_row(_: &Shape, traits: DeviceTraits) -> &'static [&'static str] {
    if traits.software { &["naive", "workgroup"] } else { &["subgroup", "workgroup"] }
}

impl Operation {
    /// Finds an operation by its name or by an alias, whatever the case and the underscores.
    pub fn named(name: &str) -> Result<&'static Self> {
        let wanted = simplified(alias(name).map_or(name, |(operation, _)| operation));
        let all = || crate::kernels::OPERATIONS.iter().copied();
        all()
            .find(|each| simplified(each.name) == wanted)
            .ok_or_else(|| unknown("operation", name, all().map(|each| each.name)))
    }

    /// If `name` is an alias, a sentence that says which operation it stands for.
    pub fn explain_alias(name: &str) -> Option<String> {
        let (operation, timed) = alias(name)?;
        Some(format!("{name:?} belongs to the operation {operation}, whose benchmark is {timed}"))
    }

    pub fn variant(&self, name: &str) -> Result<&'static Variant> {
        let name = self.successor_of(name).unwrap_or(name);
        let names = self.variants.iter().map(|each| each.name);
        let found = self.variants.iter().find(|each| each.name == name);
        found.ok_or_else(|| unknown(&format!("{} variant", self.name), name, names))
    }

    /// The replacement for a variant that an earlier release had.
    pub fn successor_of(&self, name: &str) -> Option<&'static str> {
        let entry =
            RETIRED.iter().find(|&&(operation, old, _)| operation == self.name && old == name);
        entry.map(|&(_, _, successor)| successor)
    }

    /// Reads a shape. One number stands for every dimension.
    pub fn shape(&self, text: &str) -> Result<Shape> {
        let Benchmark { dimensions, forms, .. } = self.benchmark;
        let lowercase = text.to_lowercase();
        let (sizes, form) = lowercase.split_once(':').unwrap_or((&lowercase, ""));
        let sizes = sizes.split(['x', '×', ',']).map(|size| size.trim().parse().unwrap_or(0));
        let mut sizes: Vec<usize> = sizes.collect();
        if let [size] = sizes[..] {
            sizes = vec![size; dimensions.len()];
        }
        let within = sizes.len() == dimensions.len()
            && sizes.iter().zip(dimensions).all(|(size, (_, limit))| (1..=*limit).contains(size));
        let mut known = forms.iter().copied().chain([Form::Plain]);
        if let Some(form) = known.find(|known| within && known.suffix() == form.trim()) {
            return Ok(Shape::new(&sizes, form));
        }
        let (names, limits): (Vec<_>, Vec<_>) = dimensions.iter().copied().unzip();
        let suffixes: String = forms.iter().map(|form| format!(" [:{}]", form.suffix())).collect();
        Err(Error::Setting(format!(
            "{text:?} is not a shape of {}; write {}{suffixes}, from 1 up to {}",
            self.name,
            names.join("x"),
            Shape::new(&limits, Form::Plain),
        )))
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = known.collect::<Vec<_>>().join(", ");
    Error::Setting(format!("there is no {kind} {name:?}; choose one of {known}"))
}

#[cfg(test)]
mod tests {
    use crate::kernels::matmul::OPERATION;

    #[test]
    fn a_retired_name_gives_its_successor() {
        for &(operation, old, successor) in super::RETIRED {
            let variant = super::Operation::named(operation).unwrap().variant(old).unwrap();
            assert_eq!(variant.name, successor);
        }
    }

    #[test]
    fn the_fields_names_find_an_operation() {
        let found = |name| super::Operation::named(name).unwrap().name;
        for name in ["layer_norm", "LayerNorm", "rms-norm", "addnorm"] {
            assert_eq!(found(name), "add_norm");
        }
        assert_eq!(["gemm", "adam", "gelu"].map(found), ["matmul", "optimizer", "activation"]);
        for &(operation, names, _) in super::ALIASES {
            assert!(names.iter().all(|name| found(name) == operation), "{operation}");
        }
        assert!(crate::kernels::OPERATIONS.iter().all(|each| found(each.name) == each.name));
    }

    #[test]
    fn shapes_are_read_as_people_type_them() {
        let read = |text| OPERATION.shape(text).map(|shape| shape.to_string());
        assert_eq!(read("64").unwrap(), "64x64x64");
        assert_eq!(read("8 × 16 X 4:NT").unwrap(), "8x16x4:nt");
        for wrong in ["", "8x8", "0", "-1", "8:tt", "99999999999999999999999"] {
            assert!(read(wrong).unwrap_err().to_string().contains("MxNxK [:nt] [:tn]"), "{wrong}");
        }
    }
}
