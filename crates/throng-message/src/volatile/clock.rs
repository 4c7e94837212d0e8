//! Dates and times in any common spelling, and whether they follow the clock.

use super::{Sighting, Volatile, has_any, most};

const MINUTE: i64 = 60_000;
pub const DAY: i64 = 1440 * MINUTE;
/// The most that two time zones differ by, between a log and the messages in it.
const ZONES: i64 = 15 * 60 * MINUTE;
const MONTHS: [&[u8; 3]; 12] = [
    b"jan", b"feb", b"mar", b"apr", b"may", b"jun", b"jul", b"aug", b"sep", b"oct", b"nov", b"dec",
];

#[rustfmt::skip]
const DATES: [&str; 19] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d%m%Y",
    "%m%d%Y", "%y%m%d", "%y-%m-%d", "%Y年%m月%d日", "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%a, %d %b %Y", "",
];
const GAPS: [&str; 6] = ["T", " ", "", "-", "_", ":"];
/// The ends of a day come first, so that a range of dates keeps them.
const TIMES: [&str; 7] =
    ["00:00:00", "23:59:59", "%H:%M:%S", "%H%M%S", "%H.%M.%S", "%H:%M", "%H时%M分%S秒"];
const FRACTIONS: [&str; 7] = ["", ".%3f", ",%3f", "%3f", ".%6f", ".%7f", ".%9f"];
const OFFSETS: [&str; 6] = ["", "Z", "%:z", "%z", " %z", " GMT"];
const WHOLES: [&str; 5] = ["%s", "%s%3f", "%s%6f", "%s.%3f", "%m%d%H%M%S"];

struct Reader<'a> {
    rest: &'a [u8],
}

impl Reader<'_> {
    fn number(&mut self, width: usize, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
        let (digits, rest) = self.rest.split_at_checked(width)?;
        self.rest = rest;
        let add = |sum: i64, digit: &u8| {
            digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'))
        };
        digits.iter().try_fold(0, add).filter(|number| range.contains(number))
    }

    fn take(&mut self, width: usize) -> Option<&[u8]> {
        self.rest.split_off(..width)
    }
}

/// The time at the start of `text` in milliseconds, and the length read. An offset is passed over, so a time is read as
/// its clock showed it. A format without a year gives a time in 1970.
pub fn read_time(format: &str, text: &str) -> Option<(i64, usize)> {
    let mut reader = Reader { rest: text.as_bytes() };
    let mut format = format.bytes();
    let mut year = 1970;
    let mut month = 1;
    let mut day = 1;
    let mut time = 0;
    while let Some(byte) = format.next() {
        if byte != b'%' {
            reader.rest = reader.rest.strip_prefix(&[byte])?;
            continue;
        }
        match format.next()? {
            b'Y' => year = reader.number(4, 1900..=2199)?,
            b'y' => year = 2000 + reader.number(2, 0..=99)?,
            b'm' => month = reader.number(2, 1..=12)?,
            b'd' => day = reader.number(2, 1..=31)?,
            b'H' => time += reader.number(2, 0..=23)? * 60 * MINUTE,
            b'M' => time += reader.number(2, 0..=59)? * MINUTE,
            b'S' => time += reader.number(2, 0..=60)? * 1000,
            b's' => time += reader.number(10, 1_000_000_000..=3_999_999_999)? * 1000,
            b'a' => drop(reader.take(3)?),
            b'b' => {
                let name = reader.take(3)?;
                month =
                    1 + MONTHS.iter().position(|known| known.eq_ignore_ascii_case(name))? as i64;
            }
            mark @ (b'z' | b':') => {
                let offset =
                    reader.take(if mark == b':' { format.next().map(|_| 6)? } else { 5 })?;
                (matches!(offset[0], b'+' | b'-') && (offset[3] == b':') == (mark == b':'))
                    .then_some(())?;
            }
            width @ b'3'..=b'9' => {
                format.next()?;
                time += reader.number(usize::from(width - b'0'), 0..=i64::MAX)?
                    / 10i64.pow(u32::from(width - b'3'));
            }
            _ => return None,
        }
    }
    Some((days_from_1970(year, month, day) * DAY + time, text.len() - reader.rest.len()))
}

fn days_from_1970(year: i64, month: i64, day: i64) -> i64 {
    // In a year that starts in March, the leap day is last.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469
}

/// A fraction may be longer, shorter or missing, since some programs leave out its zeros.
fn read_whole(format: &str, text: &str) -> Option<i64> {
    let whole = |format| read_time(format, text).filter(|(_, length)| *length == text.len());
    let loosely = || {
        let (before, after) = format.split_once("%S")?;
        let (time, length) = read_time(&format[..before.len() + 2], text)?;
        let offset = text[length..]
            .strip_prefix('.')
            .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        let offset = offset.unwrap_or(&text[length..]);
        let wanted = after.rsplit('f').next()?;
        (read_time(wanted, offset)?.1 == offset.len()).then_some(time)
    };
    whole(format).map(|(time, _)| time).or_else(loosely)
}

/// Every format that spells exactly this value.
fn formats(value: &str) -> Vec<String> {
    let starts = |format: &String| read_time(format, value).is_some();
    let extend = |formats: &[String], parts: &[&str]| -> Vec<String> {
        formats
            .iter()
            .flat_map(|start| parts.iter().map(move |part| format!("{start}{part}")))
            .filter(starts)
            .collect()
    };
    let dates = extend(&[String::new()], &DATES);
    let times = extend(&extend(&extend(&extend(&dates, &GAPS), &TIMES), &FRACTIONS), &OFFSETS);
    let mut all = [dates, times, WHOLES.map(String::from).into()].concat();
    all.retain(|format| {
        format.contains('%')
            && read_time(format, value).is_some_and(|(_, read)| read == value.len())
    });
    all
}

/// Whether this alone is clearly a date or a timestamp.
pub fn is_time(value: &str) -> bool {
    let is_candidate =
        (8..=40).contains(&value.len()) && value.bytes().filter(u8::is_ascii_digit).count() >= 6;
    let is_clear =
        |format: &String| format.contains("%Y") || format.starts_with("%s") || format.contains(':');
    is_candidate && formats(value).iter().any(is_clear)
}

fn has_year(format: &str) -> bool {
    format.contains("%Y") || format.contains("%y") || format.contains("%s")
}

fn has_time(format: &str) -> bool {
    format.contains("%H") || format.contains("%s")
}

/// How far the value is ahead of its sending. Without a year only the time of day counts.
fn lead(format: &str, seen: &Sighting) -> Option<i64> {
    let value = read_whole(format, seen.value)?;
    let at = seen.at?;
    Some(match (has_year(format), has_time(format)) {
        (true, true) => value - at,
        (true, false) => (value.div_euclid(DAY) - at.div_euclid(DAY)) * DAY,
        (false, _) => (value - at + DAY / 2).rem_euclid(DAY) - DAY / 2,
    })
}

pub fn is_current(format: &str, minutes: i64, seen: Sighting) -> bool {
    match seen.at {
        Some(_) => lead(format, &seen).is_some_and(|lead| (lead - minutes * MINUTE).abs() <= DAY),
        None => read_whole(format, seen.value).is_some(),
    }
}

pub fn learn(name: &str, sightings: &[Sighting]) -> Option<Volatile> {
    let sightings: Vec<_> =
        sightings.iter().copied().step_by(sightings.len().div_ceil(64)).collect();
    let examples =
        [0, sightings.len() / 2, sightings.len() - 1].map(|index| sightings[index].value);
    let has_clock = most(&sightings, 5, |seen| seen.at.is_some());
    let mut fits =
        examples.into_iter().filter(|value| value.len() <= 40).flat_map(formats).filter_map(
            |format| {
                let minutes = if has_clock {
                    against_clock(name, &format, &sightings)
                } else {
                    by_order(name, &format, &sightings)
                };
                Some((minutes?, format))
            },
        );
    let first = fits.next()?;
    // 03/04 is the day of sending in one order of day and month, and a month off in the other.
    let (minutes, format) =
        fits.fold(first, |best, next| if next.0.abs() < best.0.abs() { next } else { best });
    Some(Volatile::Time { format, minutes })
}

/// The minutes by which the field runs ahead of the clock, if it follows it.
fn against_clock(name: &str, format: &str, sightings: &[Sighting]) -> Option<i64> {
    let mut leads: Vec<_> = sightings.iter().filter_map(|seen| lead(format, seen)).collect();
    leads.sort_unstable();
    let usual = *leads.get(leads.len() / 2).filter(|_| leads.len() * 10 >= sightings.len() * 8)?;
    let steady = |within: i64| most(&leads, 8, |lead| (lead - usual).abs() <= within);
    let moves = sightings.iter().any(|seen| seen.value != sightings[0].value);
    let is_zone = (usual + MINUTE).rem_euclid(30 * MINUTE) <= 2 * MINUTE;
    match (has_year(format), has_time(format)) {
        (false, _) => {
            (steady(2 * MINUTE) && (usual.abs() <= MINUTE || is_zone && moves)).then_some(0)
        }
        (true, true) if most(&leads, 6, |lead| lead.abs() <= ZONES) => {
            Some(if has_any(name, &["expir", "until", "deadline", "失效", "过期"]) {
                60
            } else {
                0
            })
        }
        (true, true) => (steady(5 * MINUTE) && moves && leads.len() >= 5)
            .then_some((usual + MINUTE / 2).div_euclid(MINUTE)),
        (true, false) if most(&leads, 4, |lead| *lead == 0) => Some(0),
        (true, false) => (steady(0) && (usual.abs() == DAY || moves && leads.len() >= 10))
            .then_some(usual / MINUTE),
    }
}

/// With no clock to hold it against, a time is current if it hardly ever goes back.
fn by_order(name: &str, format: &str, sightings: &[Sighting]) -> Option<i64> {
    let times =
        sightings.iter().map(|seen| read_whole(format, seen.value)).collect::<Option<Vec<_>>>()?;
    let span = times.last()? - times[0];
    let is_named =
        has_any(name, &["date", "time", "stamp", "datum", "zeit", "fecha", "日期", "时间"]);
    let advances = most(times.windows(2), 9, |pair| pair[1] >= pair[0] - MINUTE)
        && (0..100 * DAY).contains(&span);
    let is_clear = has_year(format) && !format.contains("%y") && span > 0 && times.len() >= 8;
    (advances && (is_clear || is_named && times.len() >= 5)).then_some(0)
}
