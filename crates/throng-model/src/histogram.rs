//! A sparse HDR histogram of durations.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Spread;

/// Each doubling of the value is cut into 2^8 buckets, so a percentile is within 0.2% of a real sample.
const PRECISION_BITS: u32 = 8;

/// Counts of durations in microseconds. Only the buckets in use take room, and merging loses nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    spread: Spread,
    /// Bucket and count, in the order of the buckets.
    buckets: Vec<(u16, u64)>,
}

fn bucket_of(micros: u64) -> u16 {
    let shift = (u64::BITS - micros.leading_zeros()).saturating_sub(PRECISION_BITS + 1);
    ((u64::from(shift) << PRECISION_BITS) + (micros >> shift)) as u16
}

fn middle_of(bucket: u16) -> u64 {
    let shift = (u32::from(bucket) >> PRECISION_BITS).saturating_sub(1).min(u64::BITS - PRECISION_BITS - 1);
    let lowest = (u64::from(bucket) - (u64::from(shift) << PRECISION_BITS)) << shift;
    lowest + ((1 << shift) >> 1)
}

impl Histogram {
    pub fn record(&mut self, duration: Duration) {
        let bucket = bucket_of(self.spread.record(duration));
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(found) => self.buckets[found].1 += 1,
            Err(gap) => self.buckets.insert(gap, (bucket, 1)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.spread.merge(&other.spread);
        let mut merged = Vec::with_capacity(self.buckets.len().max(other.buckets.len()));
        let mut ours = self.buckets.iter().copied().peekable();
        for &(bucket, count) in &other.buckets {
            merged.extend(std::iter::from_fn(|| ours.next_if(|&(lower, _)| lower < bucket)));
            merged.push((bucket, count + ours.next_if(|&(same, _)| same == bucket).map_or(0, |(_, count)| count)));
        }
        merged.extend(ours);
        self.buckets = merged;
    }

    /// The exact count, minimum, mean and maximum.
    pub fn spread(&self) -> &Spread {
        &self.spread
    }

    /// The smallest duration that `percent` of the samples do not exceed; zero if there are none.
    pub fn percentile(&self, percent: f64) -> Duration {
        // The small subtraction keeps 99.9% of 1,000 at rank 999 despite rounding.
        let rank = (percent / 100.0 * self.spread.count as f64 - 1e-9).ceil() as u64;
        if rank >= self.spread.count {
            return self.spread.max();
        }
        let mut seen = 0;
        let reached = self.iter().find(|&(_, count)| {
            seen += count;
            seen >= rank
        });
        reached.map_or(Duration::ZERO, |(duration, _)| duration)
    }

    /// Each bucket's duration and count, shortest first.
    pub fn iter(&self) -> impl Iterator<Item = (Duration, u64)> {
        let duration = |bucket| Duration::from_micros(middle_of(bucket)).max(self.spread.min()).min(self.spread.max());
        self.buckets.iter().map(move |&(bucket, count)| (duration(bucket), count))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn histogram(samples: &[u64]) -> Histogram {
        let mut histogram = Histogram::default();
        samples.iter().for_each(|&micros| histogram.record(Duration::from_micros(micros)));
        histogram
    }

    fn samples() -> impl Strategy<Value = Vec<u64>> {
        prop::collection::vec((0..36u32, any::<u64>()).prop_map(|(bits, value)| value % (1 << bits)), 1..200)
    }

    proptest! {
        #[test]
        fn merging_equals_recording_in_one(first in samples(), second in samples()) {
            let mut merged = histogram(&first);
            merged.merge(&histogram(&second));
            prop_assert_eq!(merged, histogram(&[first, second].concat()));
        }

        #[test]
        fn a_percentile_is_within_a_fifth_of_a_percent(mut samples in samples(), percent in 1..=100usize) {
            samples.sort_unstable();
            let exact = samples[(percent * samples.len()).div_ceil(100) - 1] as f64;
            let reported = histogram(&samples).percentile(percent as f64).as_micros() as f64;
            prop_assert!((reported - exact).abs() <= exact * 0.002, "{reported} for {exact}");
        }
    }
}
