//! Ranks the matmul variants.

use std::fmt;
use std::str::FromStr;

use super::Measurement;
use super::timing::median_seconds;
use crate::error::{Error, Result};
use crate::kernels::Device;
use crate::kernels::matmul::{OPERATION, cases};

const LONGEST_SIDE: usize = 16_384;

/// A product `[m, k] · [k, n]`, written `MxNxK` or, for a cube, `N`. A suffix of `:nt` or `:tn`
/// says that the second or the first operand lies transposed, as in a layer's forward pass and in
/// its weight gradient.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    sizes: [usize; 3],
    transposed: [bool; 2],
}

impl FromStr for Shape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lowercase = text.to_lowercase();
        let (sizes, layout) = lowercase.split_once(':').unwrap_or((&lowercase, "nn"));
        let size =
            |text: &str| text.trim().parse().ok().filter(|size| (1..=LONGEST_SIDE).contains(size));
        let sizes =
            match sizes.split(['x', '×', ',']).map(size).collect::<Option<Vec<_>>>().as_deref() {
                Some(&[side]) => Some([side; 3]),
                Some(&[m, n, k]) => Some([m, n, k]),
                _ => None,
            };
        let transposed =
            ["nn", "nt", "tn"].contains(&layout).then(|| [layout == "tn", layout == "nt"]);
        sizes.zip(transposed).map(|(sizes, transposed)| Self { sizes, transposed }).ok_or_else(|| {
            Error::Setting(format!("`{text}` is not a shape; write 512, 1024x256x128 or 1024x256x128:nt, with sizes up to {LONGEST_SIDE}"))
        })
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [m, n, k] = self.sizes;
        let layout = match self.transposed {
            [true, _] => ":tn",
            [_, true] => ":nt",
            _ => "",
        };
        write!(formatter, "{m}x{n}x{k}{layout}")
    }
}

/// Times every variant on random data, the fastest first.
///
/// Each is checked against the CPU reference before it is timed. One that is wrong on this device
/// is left out, with a warning.
pub fn bench_matmul(device: &Device, shape: Shape) -> Result<Vec<Measurement>> {
    let [m, n, k] = shape.sizes;
    let words = m * k + k * n + m * n;
    device.gpu().require_room("this shape", 4 * words as u64)?;
    let chosen = device.variant(&OPERATION, n).name;
    let mut measurements = Vec::new();
    for variant in OPERATION.variants {
        let device = device.with_variant(&OPERATION, variant);
        let case = cases::bare_product(&device, shape.sizes, shape.transposed);
        let step = case.step;
        let awkward =
            || (OPERATION.cases)(&device).into_iter().try_for_each(|case| case.verify().map(drop));
        let (error, mut program) =
            match case.verify().and_then(|verified| awkward().map(|()| verified)) {
                Err(Error::Device(problem)) => {
                    log::warn!(
                        "leaving out matmul={}, which fails on this device: {problem}",
                        variant.name
                    );
                    continue;
                }
                other => other?,
            };
        let seconds = median_seconds(&device, || program.run(&step, &[]))?;
        measurements.push(Measurement {
            operation: OPERATION.name.into(),
            variant: variant.name.into(),
            shape: shape.to_string(),
            milliseconds: 1e3 * seconds,
            gflops: 2e-9 * m as f64 * n as f64 * k as f64 / seconds,
            error: Some(error),
            chosen: variant.name == chosen,
        });
    }
    measurements.sort_by(|a, b| a.milliseconds.total_cmp(&b.milliseconds));
    Ok(measurements)
}
