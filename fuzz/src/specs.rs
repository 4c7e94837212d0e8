//! Fuzzes WSDL, XSD and OpenAPI: parsing, generating tests, sampling and validating.

use throng_schema::{Documents, Fill, Language, Spec, wsdl};
use throng_sources::spec::{Options, generate};

use crate::{Target, assert_parses, examples, ok_or_render, source};

pub const TARGET: Target = Target { name: "specs", feed, examples: || examples(&EXAMPLES) };

const EXAMPLES: [&str; 2] = [
    include_str!("../../crates/throng/tests/main/specs/orders.wsdl"),
    include_str!("../../crates/throng/tests/main/specs/pets.yaml"),
];

fn feed(input: &[u8]) -> bool {
    let Some(spec) = ok_or_render(Spec::read(Documents::single(source(input)))) else {
        return false;
    };
    ok_or_render(spec.documents.documents[0].locations(spec.language));
    if spec.language == Language::Wsdl {
        ok_or_render(wsdl::lint(&spec.documents));
    }
    spec.served_at("http://localhost");
    for operation in &spec.operations {
        let reply = spec.respond(operation, spec.sample_reply(operation, Fill::Full.into()));
        spec.read_reply(operation, &reply);
    }
    // These take most of the time, so only some inputs get them.
    let is_thorough = input.len().is_multiple_of(4);
    let options = Options {
        boundaries: is_thorough,
        robustness: is_thorough,
        interop: is_thorough,
        ..Options::default()
    };
    let files = generate(&spec, &options).files;
    files
        .iter()
        .filter(|(name, _)| name.ends_with(".hurl"))
        .for_each(|(_, text)| assert_parses(text));
    true
}
