//! Lays out a line chart of metrics against the step. Coordinates count from the plot's top left corner.

use serde::Serialize;

use super::axis::Axis;

/// The plot's size, in SVG units.
const WIDTH: f64 = 400.0;
const HEIGHT: f64 = 170.0;

/// A step, and a metric's value at that step.
pub(super) type Point = (usize, f64);

/// Where the vertical axis starts.
#[derive(Clone, Copy)]
pub(super) enum Floor {
    Zero,
    MinValue,
}

#[derive(Serialize)]
pub(super) struct Plot {
    width: f64,
    height: f64,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    name: &'static str,
    points: Vec<[f64; 2]>,
}

impl Plot {
    /// Takes named series of finite points in step order, and returns `None` if all are empty.
    pub fn new(
        series: &[(&'static str, &[Point])],
        last_step: usize,
        floor: Floor,
    ) -> Option<Self> {
        let values = || series.iter().flat_map(|(_, points)| *points).map(|&(_, value)| value);
        let (min, max) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let x_axis = Axis::of_steps(last_step);
        let y_axis = match floor {
            Floor::Zero => Axis::around(0.0, max),
            Floor::MinValue => Axis::around(min, max),
        };
        let x = |fraction: f64| to_tenths(WIDTH * fraction);
        let y = |fraction: f64| to_tenths(HEIGHT * (1.0 - fraction));
        let place =
            |&(step, value): &Point| [x(x_axis.fraction(step as f64)), y(y_axis.fraction(value))];
        let lines = series.iter().filter(|(_, points)| !points.is_empty()).map(|(name, points)| {
            Line { name, points: thinned(&points.iter().map(place).collect::<Vec<_>>()) }
        });
        Some(Self {
            width: WIDTH,
            height: HEIGHT,
            x_ticks: x_axis.ticks().map(|(fraction, label)| (x(fraction), label)).collect(),
            y_ticks: y_axis.ticks().map(|(fraction, label)| (y(fraction), label)).collect(),
            lines: lines.collect(),
        })
    }
}

fn to_tenths(coordinate: f64) -> f64 {
    (10.0 * coordinate).round() / 10.0
}

/// Keeps the highest and the lowest point in each unit of width. So a long run makes a small page,
/// and still shows every spike.
fn thinned(points: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let mut kept = Vec::new();
    for column in points.chunk_by(|[left, _], [right, _]| left.floor() == right.floor()) {
        let by_height = |&a: &usize, &b: &usize| column[a][1].total_cmp(&column[b][1]);
        let ends = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        kept.extend((0..column.len()).filter(|&at| ends.contains(&Some(at))).map(|at| column[at]));
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(points: &[Point], last_step: usize, floor: Floor) -> Vec<[f64; 2]> {
        Plot::new(&[("training", points)], last_step, floor).unwrap().lines.remove(0).points
    }

    #[test]
    fn points_lie_where_the_axes_say() {
        let points = [(0, 4.0), (25, 3.0), (100, 2.0)];
        let corner_to_corner = [[0.0, 0.0], [WIDTH / 4.0, HEIGHT / 2.0], [WIDTH, HEIGHT]];
        assert_eq!(drawn(&points, 100, Floor::MinValue), corner_to_corner);
        assert_eq!(drawn(&points, 100, Floor::Zero)[2], [WIDTH, HEIGHT / 2.0]);
        assert_eq!(drawn(&points[..1], 0, Floor::MinValue), [[0.0, HEIGHT / 2.0]]);
    }

    #[test]
    fn a_long_series_is_thinned_and_keeps_its_spikes() {
        let mut points: Vec<_> = (1..=10_000).map(|step| (step, 2.0)).collect();
        (points[5_009].1, points[5_014].1) = (4.0, 0.0);
        let drawn = drawn(&points, 10_000, Floor::Zero);
        assert!(drawn.len() <= 2 * WIDTH as usize + 2);
        assert!(drawn.windows(2).any(|pair| pair == [[200.4, 0.0], [200.6, HEIGHT]]));
    }
}
