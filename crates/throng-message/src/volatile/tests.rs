use jiff::Timestamp;
use proptest::prelude::*;

use super::*;

const START: i64 = 1_710_147_600_000;

/// Forty messages, an hour and a half apart.
fn learned(name: &str, value: impl Fn(i64, Timestamp) -> String) -> Option<String> {
    let times = (0..40).map(|n| (n, START + n * 5_400_123));
    let values: Vec<_> =
        times.map(|(n, at)| (value(n, Timestamp::from_millisecond(at).unwrap()), at)).collect();
    let samples: Vec<_> =
        values.iter().map(|(value, at)| FieldSample { value, at: Some(*at) }).collect();
    Volatile::of(name, &samples, FieldUsage::Unknown).map(|volatile| volatile.to_string())
}

#[test]
fn a_time_is_found_in_its_own_format_whatever_it_is_called() {
    let formats = [
        "%Y-%m-%d",
        "%Y%m%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%H%M%S",
        "%s%3f",
        "%Y-%m-%dT%H:%M:%S.%3fZ",
        "%Y年%m月%d日",
    ];
    for format in formats {
        assert_eq!(
            learned("字段", |_, at| at.strftime(format).to_string()),
            Some(format!("time {format}"))
        );
    }
    let in_two_days =
        |_, at: Timestamp| (at + jiff::SignedDuration::from_hours(48)).strftime("%F").to_string();
    assert_eq!(learned("f", in_two_days).unwrap(), "time+2d %Y-%m-%d");
}

#[test]
fn chosen_dates_amounts_and_short_numbers_stay() {
    assert_eq!(learned("f", |n, _| format!("19{}-03-1{}", 50 + n * 7 % 40, n % 10)), None);
    assert_eq!(learned("f", |_, _| "2023-12-01".into()), None);
    assert_eq!(learned("f", |n, _| format!("{}.50", 100_000 + n)), None);
    assert_eq!(learned("f", |n, _| (1000 + n * 29).to_string()), None);
}

#[test]
fn a_serial_keeps_its_shape() {
    assert_eq!(
        learned("f", |n, at| format!("{}{n:012}", at.strftime("%Y%m%d"))).unwrap(),
        "serial %Y%m%d############"
    );
    assert_eq!(learned("f", |n, _| format!("CH01{n:012}")).unwrap(), "serial CH01############");
    assert_eq!(learned("f", |n, _| format!("A-{}", 7_100_000 + n)).unwrap(), "serial A-7######");
}

proptest! {
    #[test]
    fn a_time_reads_as_jiff_wrote_it(millis in 0..4_000_000_000_000i64) {
        let text = Timestamp::from_millisecond(millis).unwrap().strftime("%d %b %Y %H:%M:%S.%3f").to_string();
        prop_assert_eq!(read_time("%d %b %Y %H:%M:%S.%3f", &text), Some((millis, text.len())));
    }

    #[test]
    fn whatever_is_learned_reads_back(values in prop::collection::vec("[0-9]{0,14}[-:T é0-9a-f]{0,9}", 1..12)) {
        let samples: Vec<_> = values.iter().map(|value| FieldSample { value, at: Some(START) }).collect();
        if let Some(volatile) = Volatile::of("f", &samples, FieldUsage::Serial) {
            prop_assert_eq!(volatile.to_string().parse(), Ok(volatile));
        }
    }
}
