//! What containers and log shippers put around each line.

use super::layout;
use super::structured::Object;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrapper {
    Cri,
    /// A line that does not end in a line end goes on in the next.
    Docker,
    /// Each object's message is one line or record of a text log.
    Shipper,
}

fn cri(line: &str) -> Option<(&str, bool, &str)> {
    let mut words = line.splitn(4, ' ');
    let _time = words.next()?;
    let stream = words.next()?;
    let tag = words.next()?;
    (matches!(stream, "stdout" | "stderr") && matches!(tag, "F" | "P"))
        .then(|| (stream, tag == "F", words.next().unwrap_or_default()))
}

impl Wrapper {
    pub fn of(text: &str) -> Option<Self> {
        text.lines().take(20).find_map(|line| {
            if cri(line).is_some() {
                return Some(Self::Cri);
            }
            let object = Object::parse(line).filter(|object| !object.has_thread())?;
            let is_docker = line.starts_with("{\"log\":") && line.contains("\"stream\":");
            is_docker
                .then_some(Self::Docker)
                .or(layout::starts_record(&object.message()?).then_some(Self::Shipper))
        })
    }

    /// `partial` holds the unfinished line of standard output, and that of standard error.
    pub fn unwrap(self, lines: &str, partial: &mut [String; 2], out: &mut String) {
        for line in lines.lines() {
            let message = (self != Self::Cri).then(|| Object::parse(line)?.message()).flatten();
            let (is_error, is_whole, text) = match (cri(line), &message) {
                (Some((stream, is_whole, text)), _) => (stream == "stderr", is_whole, text),
                (_, Some(text)) => {
                    let is_whole = self == Self::Shipper || text.ends_with('\n');
                    (
                        line.contains("\"stream\":\"stderr\""),
                        is_whole,
                        text.strip_suffix('\n').unwrap_or(text),
                    )
                }
                _ => continue,
            };
            let partial = &mut partial[usize::from(is_error)];
            partial.push_str(text);
            if is_whole || partial.len() > super::reader::LONGEST_RECORD {
                out.extend([std::mem::take(partial).as_str(), "\n"]);
            }
        }
    }
}
