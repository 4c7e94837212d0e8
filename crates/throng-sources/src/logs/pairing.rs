//! Joins each response to its request: by an id that both carry, by thread, or by a value that it echoes.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::wire::Pieces;
use super::{Counts, Entry, Logged, Message, Side};

/// A request is given up when this many later ones wait too.
const MOST_WAITING: usize = 2048;
/// A word on more requests than this is no id of an exchange.
const MOST_USES: u32 = 8;
const MOST_WORDS: usize = 1 << 16;

#[derive(Default)]
pub struct Pairing {
    waiting: VecDeque<Box<Message>>,
    uses: HashMap<u64, u32>,
    pieces: Pieces,
    /// Which of inward and outward the requests are.
    asking: Option<Side>,
    /// Loggers that say which of their messages are responses.
    explicit: HashSet<u64>,
    /// Responses have come on other threads than their requests.
    is_asynchronous: bool,
    /// What is read now was counted by an earlier pass.
    pub is_rereading: bool,
    pub done: Vec<Logged>,
}

impl Pairing {
    /// Looks ahead for the loggers that name their responses, and for the direction that most threads begin with.
    pub fn survey<'a>(&mut self, entries: impl Iterator<Item = &'a Entry<'a>>) {
        let mut threads = HashSet::default();
        let mut inward = 0i64;
        for entry in entries {
            let Entry::Message(message) = entry else { continue };
            if message.side == Side::Response {
                self.explicit.insert(message.author.logger);
            } else if matches!(message.side, Side::Inward | Side::Outward)
                && threads.insert(message.author.thread)
            {
                // Only a response has a duration.
                inward += if (message.side == Side::Inward) == message.logged.millis.is_none() {
                    1
                } else {
                    -1
                };
            }
        }
        let guess = if inward >= 0 { Side::Inward } else { Side::Outward };
        self.asking = self.asking.or((!threads.is_empty()).then_some(guess));
    }

    pub fn add(&mut self, entry: Entry, counts: &mut Counts) {
        let message = match entry {
            // The body of a message that is logged line by line looks like a message of its own.
            Entry::Message(message)
                if message.logged.target.is_none() && self.pieces.is_open(&message.author) =>
            {
                let Message { author, logged, .. } = *message;
                let body = logged.body.or(logged.response).unwrap_or_default();
                self.pieces.add_line(author.thread, author.logger, &body, logged.at).map(Box::new)
            }
            Entry::Message(message) => Some(message),
            Entry::BrokenJson => return counts.skip("lines of JSON that are cut or damaged"),
            Entry::Wire { connection, is_request, bytes, at } => {
                self.pieces.add_bytes(connection, is_request, &bytes, at).map(Box::new)
            }
            Entry::Line { thread, logger, text, at } => {
                self.pieces.add_line(thread, logger, &text, at).map(Box::new)
            }
        };
        message.into_iter().for_each(|message| self.add_message(message, counts));
    }

    fn add_message(&mut self, mut message: Box<Message>, counts: &mut Counts) {
        message.logged.is_repeat = self.is_rereading;
        let is_response = match message.side {
            Side::Both => return self.done.extend((!self.is_rereading).then_some(message.logged)),
            Side::Request => false,
            Side::Response => true,
            Side::Inward | Side::Outward => Some(message.side) != self.asking,
            Side::Unknown => {
                let partner = self
                    .partner(&message)
                    .filter(|_| !self.explicit.contains(&message.author.logger));
                let answers = partner
                    .is_some_and(|at| self.waiting[at].author.logger == message.author.logger);
                if !answers && message.logged.frame.is_none() && message.logged.target.is_none() {
                    return counts.skip("documents that are neither request nor response");
                }
                answers
            }
        };
        if !is_response {
            return self.wait(message, counts);
        }
        if message.side != Side::Unknown {
            self.explicit.insert(message.author.logger);
        }
        let Some(request) = self.partner(&message).and_then(|at| self.waiting.remove(at)) else {
            return counts.skip("responses without a request");
        };
        self.is_asynchronous |= request.author.thread != message.author.thread;
        let request = request.logged;
        let Logged { at, status, response, body, millis, .. } = message.logged;
        let millis = millis.or_else(|| u32::try_from(at? - request.at?).ok());
        let response = if message.side == Side::Response { response } else { body };
        self.done.extend((!self.is_rereading).then_some(Logged {
            status,
            response,
            millis,
            ..request
        }));
    }

    fn wait(&mut self, request: Box<Message>, counts: &mut Counts) {
        if self.uses.len() > MOST_WORDS {
            let held: HashSet<_> =
                self.waiting.iter().flat_map(|request| &request.author.ids).collect();
            self.uses.retain(|id, uses| *uses > 100 * MOST_USES || held.contains(id));
        }
        request.author.ids.iter().for_each(|id| *self.uses.entry(*id).or_default() += 1);
        self.waiting.push_back(request);
        if self.waiting.len() > MOST_WAITING {
            self.give_up(1, counts);
        }
    }

    fn partner(&self, response: &Message) -> Option<usize> {
        let is_same_thread = |request: &Message| request.author.thread == response.author.thread;
        let rare =
            response.author.ids.iter().filter_map(|id| {
                Some((id, *self.uses.get(id).filter(|uses| **uses <= MOST_USES)?))
            });
        let holders = rare.flat_map(|(id, uses)| {
            let holders = self
                .waiting
                .iter()
                .enumerate()
                .rev()
                .filter(move |(_, request)| request.author.ids.contains(id));
            holders.map(move |(at, request)| ((uses, !is_same_thread(request)), at))
        });
        if let Some((_, at)) = holders.min_by_key(|(rank, _)| *rank) {
            return Some(at);
        }
        let by_thread = self.waiting.iter().rposition(|request| is_same_thread(request));
        if by_thread.is_some() && response.author.thread != 0 && !self.is_asynchronous {
            return by_thread;
        }
        self.echoed(response).or(by_thread)
    }

    /// The only request that holds some long id in the response.
    fn echoed(&self, response: &Message) -> Option<usize> {
        let text = response.logged.response.as_ref().or(response.logged.body.as_ref())?;
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        words
            .filter(|word| word.len() >= 14 && throng_message::volatile::is_id(word))
            .take(4)
            .find_map(|word| {
                let holds = |request: &Logged| {
                    [&request.body, &request.target]
                        .into_iter()
                        .flatten()
                        .any(|text| text.contains(word))
                };
                let mut holders = self
                    .waiting
                    .iter()
                    .enumerate()
                    .rev()
                    .take(256)
                    .filter(|(_, request)| holds(&request.logged));
                holders.next().filter(|_| holders.next().is_none()).map(|(at, _)| at)
            })
    }

    fn give_up(&mut self, count: usize, counts: &mut Counts) {
        for request in self.waiting.drain(..count).filter(|request| !request.logged.is_repeat) {
            if request.logged.target.is_some() || request.logged.frame.is_some() {
                self.done.push(Logged { status: None, millis: None, ..request.logged });
            } else {
                counts.skip("requests with neither an address nor a response");
            }
        }
    }

    pub fn finish(&mut self, counts: &mut Counts) {
        self.pieces
            .drain()
            .into_iter()
            .for_each(|message| self.add_message(Box::new(message), counts));
        self.give_up(self.waiting.len(), counts);
    }
}
