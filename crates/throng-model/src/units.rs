//! Durations, rates and sizes, as people type and read them.

use std::time::Duration;

/// Longer than any test, and short enough for arithmetic on instants never to overflow.
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

fn split_number(text: &str) -> Option<(f64, &str)> {
    let end =
        text.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_').unwrap_or(text.len());
    Some((text[..end].replace('_', "").parse().ok()?, text[end..].trim_start()))
}

fn seconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "us" | "µs" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" | "second" | "seconds" => 1.0,
        "m" | "min" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86400.0,
        _ => return None,
    })
}

/// `250ms`, `1.5s`, `1h30m`. A bare number is refused, because tools disagree on its unit.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let lower = text.trim().to_lowercase();
    let seconds = || {
        let mut rest = lower.as_str();
        let mut seconds = 0.0;
        loop {
            let (number, after) = split_number(rest)?;
            let (unit, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            seconds +=
                if number == 0.0 && unit.is_empty() { 0.0 } else { number * seconds_in(unit)? };
            rest = after.trim_start();
            if rest.is_empty() {
                return Some(seconds);
            }
        }
    };
    let seconds =
        seconds().ok_or("expected a time with its unit, such as 250ms, 30s, 5m or 1h30m")?;
    Duration::try_from_secs_f64(seconds)
        .ok()
        .filter(|time| *time <= LONGEST)
        .ok_or_else(|| "longer than a year".into())
}

/// `500`, `500/s`, `10k/s` or `90/m`, as a number a second.
pub fn parse_rate(text: &str) -> Result<f64, String> {
    let lower = text.trim().to_lowercase();
    let (count, unit) = lower.split_once('/').unwrap_or((&lower, "s"));
    let rate = || match split_number(count)? {
        (number, "") => Some(number / seconds_in(unit.trim())?),
        (number, "k") => Some(number * 1e3 / seconds_in(unit.trim())?),
        _ => None,
    };
    let rate = rate().ok_or("expected a rate such as 500/s, 10k/s or 90/m")?;
    if rate <= 1e9 { Ok(rate) } else { Err("more than a billion a second".into()) }
}

/// `4096`, `64KB`, `10MiB`. The multiples are of 1,024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_lowercase();
    let bytes = split_number(&lower).and_then(|(number, unit)| {
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|prefix| *prefix == unit.trim_end_matches(['i', 'b']))?;
        Some((number * 1024f64.powi(power as i32)) as u64)
    });
    bytes.ok_or_else(|| "expected a size such as 4096, 64KB or 10MB".into())
}

/// Three significant digits, without trailing zeros.
pub fn show_number(number: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().position(|floor| number.abs() >= *floor).unwrap_or(3);
    let text = format!("{number:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// A form that [`parse_duration`] reads back.
pub fn show_duration(duration: Duration) -> String {
    let whole = duration.as_secs();
    let part =
        |count: u64, unit: &str| if count == 0 { String::new() } else { format!("{count}{unit}") };
    match whole {
        0 => format!("{}ms", show_number(duration.as_secs_f64() * 1e3)),
        1..120 => format!("{}s", show_number(duration.as_secs_f64())),
        _ => part(whole / 3600, "h") + &part(whole / 60 % 60, "m") + &part(whole % 60, "s"),
    }
}

pub fn show_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KB", "MB", "GB", "TB"][power as usize];
    format!("{} {unit}", show_number(bytes as f64 / 1024f64.powi(power as i32)))
}

/// Formats a count with commas between thousands.
pub fn show_count(count: u64) -> String {
    if count < 1000 {
        count.to_string()
    } else {
        format!("{},{:03}", show_count(count / 1000), count % 1000)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn units_are_read_as_people_type_them() {
        assert_eq!(parse_duration("1h 30M"), Ok(Duration::from_secs(5400)));
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        assert!(parse_duration("30").is_err());
        assert_eq!(parse_rate("90/min"), Ok(1.5));
        assert_eq!(parse_rate("2.5k"), Ok(2500.0));
        assert_eq!(parse_size("1.5 KiB"), Ok(1536));
        assert_eq!(show_count(1_002_003), "1,002,003");
    }

    proptest! {
        #[test]
        fn a_shown_duration_reads_back_within_a_percent(micros in 100..10u64.pow(12)) {
            let read = parse_duration(&show_duration(Duration::from_micros(micros))).unwrap();
            prop_assert!((read.as_micros() as f64 / micros as f64 - 1.0).abs() < 0.01);
        }

        #[test]
        fn no_text_panics(text in "[0-9._ a-zµ/]{0,30}") {
            let _ = (parse_duration(&text), parse_rate(&text), parse_size(&text));
        }
    }
}
