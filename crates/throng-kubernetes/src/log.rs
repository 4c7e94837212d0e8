//! A pod's results, as numbered lines in its log. The numbers show when a line is lost or read again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use throng_model::{Diagnostic, Event};

const MARK: &str = "throng#";
const LONGEST_LAST_WORDS: usize = 300;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum News {
    /// It waits for the order to start, and its clock shows this.
    Ready(Timestamp),
    Alive,
    Event(Event),
    Ended(Result<(), Diagnostic>),
}

pub fn line(number: u64, news: &News) -> String {
    format!(
        "{MARK}{number} {}\n",
        serde_json::to_string(news).expect("events have only plain keys")
    )
}

#[derive(Default)]
pub struct Reader {
    unfinished: Vec<u8>,
    next: u64,
    pub has_gap: bool,
    /// The last line that was no news, such as a panic's.
    pub last_words: String,
}

impl Reader {
    /// The log is about to be read again from its start.
    pub fn rewind(&mut self) {
        self.unfinished.clear();
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<News> {
        let mut all = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.unfinished);
                all.extend(self.read(String::from_utf8_lossy(&line).trim()));
            }
        }
        all
    }

    fn read(&mut self, line: &str) -> Option<News> {
        let Some(numbered) = line.strip_prefix(MARK) else {
            self.last_words = line[..line.floor_char_boundary(LONGEST_LAST_WORDS)].to_owned();
            return None;
        };
        let (number, json) = numbered.split_once(' ')?;
        let number = number.parse::<u64>().ok().filter(|number| *number >= self.next)?;
        let news = serde_json::from_str(json).ok()?;
        self.has_gap |= number > self.next;
        self.next = number.saturating_add(1);
        Some(news)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_lost_line_is_noticed_and_other_output_is_kept() {
        let mut reader = Reader::default();
        let log = line(0, &News::Alive) + "out of memory\n" + &line(2, &News::Alive);
        assert_eq!(reader.push(log.as_bytes()).len(), 2);
        assert_eq!((reader.has_gap, reader.last_words.as_str()), (true, "out of memory"));
    }

    proptest! {
        #[test]
        fn a_log_that_breaks_off_and_is_read_again_gives_each_line_once(
            notes in prop::collection::vec(".{0,20}", 1..8),
            cut in any::<prop::sample::Index>(),
            piece in 1..50usize,
        ) {
            let sent: Vec<_> = notes.into_iter().map(|note| News::Event(Event::Note(note))).collect();
            let log: String = sent.iter().zip(0..).map(|(news, number)| line(number, news)).collect();
            let mut reader = Reader::default();
            let mut read = reader.push(&log.as_bytes()[..cut.index(log.len())]);
            reader.rewind();
            read.extend(log.as_bytes().chunks(piece).flat_map(|piece| reader.push(piece)));
            prop_assert_eq!((read, reader.has_gap), (sent, false));
        }
    }
}
