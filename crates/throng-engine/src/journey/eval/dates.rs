//! Dates in the `strftime` dialect that Hurl files use.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

const ISO: &str = "%Y-%m-%dT%H:%M:%S%.f%:z";

pub fn format(date: Timestamp, zone: TimeZone, format: &str) -> Result<String, jiff::Error> {
    let pieces: Vec<_> =
        format.split("%%").map(|piece| piece.replace("%+", ISO).replace("%f", "%9f")).collect();
    strtime::format(pieces.join("%%"), &date.to_zoned(zone))
}

/// A date without an offset is in UTC.
pub fn parse(text: &str, format: &str) -> Option<Timestamp> {
    if format == "%+" {
        return text.parse().ok();
    }
    let zone_name = text
        .split(|c: char| !c.is_ascii_uppercase())
        .rfind(|word| word.len() >= 3)
        .unwrap_or_default();
    let format = format.replace("%+", ISO).replace("%Z", zone_name);
    let parts = strtime::parse(&format, text)
        .or_else(|_| strtime::parse(format.replace("%z", "%:z"), text))
        .ok()?;
    parts.to_timestamp().or_else(|_| TimeZone::UTC.to_timestamp(parts.to_datetime()?)).ok()
}

/// RFC 3339: seconds and an offset are required.
pub fn is_iso(text: &str) -> bool {
    let shaped = text.get(4..5) == Some("-") && text.get(16..17) == Some(":");
    shaped && !text.ends_with(']') && text.parse::<Timestamp>().is_ok()
}
