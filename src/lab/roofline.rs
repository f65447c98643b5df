//! Lays out a roofline: speed against arithmetic per byte, under the adapter's peak bandwidth and
//! peak arithmetic rate.

use serde::Serialize;

use super::{Measurement, Ranking, RankingOptions, Status};
use crate::error::Result;
use crate::kernels::{Device, Operation};

/// The plot's size, in SVG units.
const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 360.0;

/// The rate of `peak_bandwidth` or `peak_arithmetic` at its default shape, whatever shapes the other
/// results have.
pub(super) fn measure_peak(device: &Device, operation: &Operation, status: Status) -> Result<f64> {
    let options = RankingOptions { operation: Some(operation.name.into()), ..Default::default() };
    let table = Ranking::new(device, &options)?.next_table(status)?.unwrap_or_default();
    Ok(table.rows.iter().filter_map(|row| row.gflops.or(row.gbps)).fold(0.0, f64::max))
}

#[derive(Clone, Copy)]
pub(super) struct Peaks {
    pub gbps: f64,
    pub gflops: f64,
}

/// Coordinates count from the plot's top left corner.
#[derive(Serialize)]
pub(super) struct Roofline<'a> {
    width: f64,
    height: f64,
    roof: [[f64; 2]; 3],
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    dots: Vec<Dot<'a>>,
}

#[derive(Serialize)]
struct Dot<'a> {
    x: f64,
    y: f64,
    /// Its table's index.
    table: usize,
    is_fastest: bool,
    row: &'a Measurement,
}

impl<'a> Roofline<'a> {
    /// Each table has its fastest row first.
    pub fn new(peaks: Peaks, tables: &'a [Vec<Measurement>]) -> Self {
        let mut dots = Vec::new();
        for (table, rows) in tables.iter().enumerate() {
            // The fastest is drawn last, on top.
            for (rank, row) in rows.iter().enumerate().rev() {
                let place = row.flops_per_byte.zip(row.gflops);
                dots.extend(place.map(|(x, y)| Dot { x, y, table, is_fastest: rank == 0, row }));
            }
        }
        let ridge = peaks.gflops / peaks.gbps;
        let across = Axis::over(
            dots.iter().map(|dot| dot.x).chain([ridge / 4.0, 4.0 * ridge]),
            [0.0, WIDTH],
        );
        let foot = peaks.gbps * across.least();
        let up = Axis::over(
            dots.iter().map(|dot| dot.y).chain([foot, 1.5 * peaks.gflops]),
            [HEIGHT, 0.0],
        );
        for dot in &mut dots {
            (dot.x, dot.y) = (across.place(dot.x), up.place(dot.y));
        }
        let top = up.place(peaks.gflops);
        Self {
            width: WIDTH,
            height: HEIGHT,
            roof: [[0.0, up.place(foot)], [across.place(ridge), top], [WIDTH, top]],
            x_ticks: across.ticks(),
            y_ticks: up.ticks(),
            dots,
        }
    }
}

/// A logarithmic axis of whole decades.
struct Axis {
    powers: [i32; 2],
    ends: [f64; 2],
}

impl Axis {
    fn over(values: impl Iterator<Item = f64>, ends: [f64; 2]) -> Self {
        let powers = values.map(f64::log10).fold([i32::MAX, i32::MIN], |[least, most], power| {
            [least.min(power.floor() as i32), most.max(power.ceil() as i32)]
        });
        Self { powers, ends }
    }

    fn least(&self) -> f64 {
        10f64.powi(self.powers[0])
    }

    fn place(&self, value: f64) -> f64 {
        let ([least, most], [start, end]) = (self.powers.map(f64::from), self.ends);
        start + (end - start) * (value.log10() - least) / (most - least)
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let tick = |power: i32| {
            let (value, decimals) = (10f64.powi(power), (-power).max(0) as usize);
            (self.place(value), format!("{value:.decimals$}"))
        };
        (self.powers[0]..=self.powers[1]).map(tick).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_at_the_ceilings_lie_on_the_roof() {
        let row =
            |x, y| Measurement { flops_per_byte: Some(x), gflops: Some(y), ..Default::default() };
        let tables = [vec![row(1.0, 10.0)], vec![row(10.0, 100.0)], vec![Measurement::default()]];
        let plot = Roofline::new(Peaks { gbps: 10.0, gflops: 100.0 }, &tables);
        let dots: Vec<_> = plot.dots.iter().map(|dot| [dot.x, dot.y]).collect();
        assert_eq!(dots, [[0.0, HEIGHT], [WIDTH / 2.0, HEIGHT / 2.0]]);
        assert_eq!(dots, plot.roof[..2]);
        assert_eq!(plot.x_ticks.iter().map(|tick| &tick.1).collect::<Vec<_>>(), ["1", "10", "100"]);
    }
}
