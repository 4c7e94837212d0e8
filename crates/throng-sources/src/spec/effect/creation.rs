//! Whether an operation that seems to create is shown to do nothing but add a record.

use std::net::IpAddr;

use foldhash::HashSet;
use throng_schema::openapi::Segment;
use throng_schema::{Kind, Node, Operation, words};

use super::Effect;
use crate::spec::fields::visit_open_fields;
use crate::spec::routes::Routes;
use crate::spec::vocabulary::{Verb, is_among, singular, stem};

/// Records that exist for their effect on somebody else.
const OUTWARD_NOUNS: &str = "mail email sms mms fax call notification broadcast invite invitation \
    whitelist allowlist blacklist blocklist denylist firewall delegate delegation forwarding \
    payout transfer charge withdrawal hook webhook integration alert alarm incident";
/// A field with one of these words tells the server whom to call.
const CALLBACK_WORDS: &str = "callback endpoint hook webhook target destination";
const RECIPIENT_WORDS: &str = "to cc bcc recipient receiver destinataire destinatario empfaenger";

/// A kind of record, at one place among the paths.
#[derive(PartialEq, Eq, Hash)]
struct Collection<'a> {
    /// The path before its name. A parameter is `None`.
    place: Vec<Option<&'a str>>,
    stem: String,
}

impl<'a> Collection<'a> {
    /// The same for `/pets`, `/pet/create`, `/listPets` and `/pets/{id}`.
    fn of(path: &'a [Segment]) -> Option<Self> {
        let is_verb = |word: &String| {
            let verb = Verb::of_word(word);
            verb.is_some_and(|verb| verb.reads() || matches!(verb, Verb::Create | Verb::Delete))
                || is_among(word, "upload all")
        };
        path.iter().enumerate().rev().find_map(|(position, segment)| {
            let mut name = words(segment.fixed()?);
            name.retain(|word| !is_verb(word));
            (!name.is_empty()).then(|| Self {
                place: path[..position].iter().map(Segment::fixed).collect(),
                stem: stem(&name.join("_")),
            })
        })
    }
}

/// The collections in which a new record can be found again: an operation reads or deletes there,
/// or addresses a record by its id.
pub struct SearchableCollections<'a>(HashSet<Collection<'a>>);

impl<'a> SearchableCollections<'a> {
    pub fn new(routes: &Routes<'a>, effects: &[Effect]) -> Self {
        let mut found = HashSet::default();
        for (&path, effect) in routes.paths.iter().zip(effects) {
            if matches!(effect, Effect::Reads | Effect::Deletes) {
                found.extend(Collection::of(path));
            }
            let ids = (1..path.len()).filter(|position| path[*position].fixed().is_none());
            found.extend(ids.filter_map(|position| Collection::of(&path[..position])));
        }
        Self(found)
    }

    pub fn contains(&self, path: &'a [Segment]) -> bool {
        Collection::of(path).is_some_and(|collection| self.0.contains(&collection))
    }
}

/// Whether a request says whom to send something to.
pub fn names_recipient(request: &Node) -> bool {
    let mut found = false;
    visit_open_fields(request, &mut |field| {
        let is_text = matches!(field.leaf.scalar.kind, Kind::Text | Kind::Token | Kind::Email);
        let is_recipient = |name: &str| {
            let mut words = words(name);
            words.pop_if(|last| is_among(&singular(last), "address email number phone list"));
            matches!(&words[..], [word] if is_among(&singular(word), RECIPIENT_WORDS))
        };
        found |= is_text && field.trail.iter().any(|node| is_recipient(&node.name.local));
    });
    found
}

/// Whether a new record would be about somebody else. It holds a network address, as a rule of
/// access does, or a URL to call, or the operation's words say so.
pub fn concerns_others(operation: &Operation, noun: &str, request: &Node) -> bool {
    let is_outward = words(noun).last().is_some_and(|word| is_among(word, OUTWARD_NOUNS));
    let summary = words(&operation.summary);
    let sends = summary.first().is_some_and(|verb| is_among(&singular(verb), "send invite"));
    let mut has_address = false;
    visit_open_fields(request, &mut |field| {
        let value = &field.leaf.text;
        let is_network = value.split('/').next().is_some_and(|it| it.parse::<IpAddr>().is_ok());
        let is_callback = value.starts_with("http")
            && words(field.name()).iter().any(|word| is_among(word, CALLBACK_WORDS));
        has_address |= (is_network || field.is_url_to_call()) && field.is_required() || is_callback;
    });
    is_outward || sends || has_address
}

/// Whether a request holds free text, by which its record can be told from others in a list.
pub fn has_own_text(request: &Node) -> bool {
    let mut found = false;
    visit_open_fields(request, &mut |field| {
        let scalar = &field.leaf.scalar;
        let is_text =
            matches!(scalar.kind, Kind::Text | Kind::Token | Kind::Name | Kind::Email | Kind::File);
        found |= is_text && scalar.choices.is_empty() && &*field.trail[0].name.local != "header";
    });
    found
}
