//! A linear axis whose ticks are round numbers.

pub(super) struct Axis {
    min: f64,
    max: f64,
    /// The distance between ticks: 1, 2 or 5 times a power of ten.
    spacing: f64,
}

impl Axis {
    /// An axis from step 0 to the last step.
    pub fn of_steps(last: usize) -> Self {
        let max = last.max(1) as f64;
        Self { min: 0.0, max, spacing: round_spacing(max).max(1.0) }
    }

    /// An axis from a tick at or below `min` to one at or above `max`.
    pub fn around(mut min: f64, mut max: f64) -> Self {
        if min == 0.0 && max == 0.0 {
            max = 1.0;
        } else if max - min < 1e-3 * max.abs() {
            // A series that hardly changes is a flat line in the middle.
            (min, max) = (min - 0.1 * min.abs(), max + 0.1 * max.abs());
        }
        let spacing = round_spacing(max - min);
        // The f32 nearest to 0.001 is slightly larger, and should not add another tick.
        let (first, last) = ((min / spacing + 1e-4).floor(), (max / spacing - 1e-4).ceil());
        Self { min: first * spacing, max: last * spacing, spacing }
    }

    /// How far along the axis a value is, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        (value - self.min) / (self.max - self.min)
    }

    /// The fraction and the label of each tick.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let first = (self.min / self.spacing).round() as i64;
        let last = (self.max / self.spacing + 1e-9).floor() as i64;
        let values = (first..=last).map(|index| index as f64 * self.spacing);
        values.map(|value| (self.fraction(value), self.label(value)))
    }

    /// The shortest label that differs from the neighbouring ticks' labels.
    fn label(&self, value: f64) -> String {
        let power = |number: f64| (number.abs().log10() + 1e-9).floor() as i32;
        let (unit, suffix) = match power(self.max.max(-self.min)) {
            _ if value == 0.0 => return "0".into(),
            -3..=3 => (0, ""),
            4..=5 => (3, "k"),
            6..=8 => (6, "M"),
            _ => {
                let decimals = (power(value) - power(self.spacing)).max(0) as usize;
                return format!("{value:.decimals$e}").replace(".0e", "e");
            }
        };
        let decimals = (unit - power(self.spacing)).max(0) as usize;
        format!("{:.decimals$}{suffix}", value / 10f64.powi(unit))
    }
}

/// The smallest round spacing that cuts `span` into at most six parts.
fn round_spacing(span: f64) -> f64 {
    let min = span / 6.0;
    let decade = 10f64.powf(min.log10().floor());
    decade * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * decade >= min).unwrap_or(10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn values_get_short_round_labels() {
        for (min, max, expected) in [
            (2.3, 8.9, "2 4 6 8 10"),
            (1.52, 1.71, "1.50 1.55 1.60 1.65 1.70 1.75"),
            (0.0, f64::from(0.003f32), "0 0.001 0.002 0.003"),
            (0.0, f64::from(5e-5f32), "0 1e-5 2e-5 3e-5 4e-5 5e-5"),
            (0.0, 2.2e-4, "0 5e-5 1e-4 1.5e-4 2e-4 2.5e-4"),
            (0.0, 71_000.0, "0 20k 40k 60k 80k"),
            (0.0, 1.4e6, "0 0.5M 1.0M 1.5M"),
            (3.0, 2.9e30, "0 5e29 1e30 1.5e30 2e30 2.5e30 3e30"),
            (4.0, 4.0, "3.6 3.8 4.0 4.2 4.4"),
            (0.0, 0.0, "0 0.2 0.4 0.6 0.8 1.0"),
        ] {
            assert_eq!(labels(Axis::around(min, max)), expected);
        }
    }

    #[test]
    fn steps_get_whole_labels_up_to_the_last() {
        assert_eq!(labels(Axis::of_steps(0)), "0 1");
        assert_eq!(labels(Axis::of_steps(3)), "0 1 2 3");
        assert_eq!(labels(Axis::of_steps(230)), "0 50 100 150 200");
        assert_eq!(labels(Axis::of_steps(100_000)), "0 20k 40k 60k 80k 100k");
    }
}
