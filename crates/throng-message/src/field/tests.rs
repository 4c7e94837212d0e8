use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{Document, JsonPath, XPath, XPathValue};

fn listed(text: &str, content_type: &str) -> Vec<String> {
    let mut found = Vec::new();
    assert!(body_fields(text, Some(content_type), |field| {
        assert_eq!(&text[field.span.clone()], field.raw);
        found.push(format!("{}={}", field.name(), field.value()));
    }));
    found
}

#[test]
fn bodies_show_their_names_and_values() {
    assert_eq!(listed(r#"{"a": ["x\n", 1.5], "b": {}}"#, ""), ["a=x\n", "a=1.5", "b={}"]);
    assert_eq!(
        listed("<s:a xmlns:s='u' k='&lt;'><b>1&amp;<![CDATA[<&]]></b><c/></s:a>", ""),
        ["k=<", "b=1&<&"]
    );
    assert_eq!(
        listed("a%5B%5D=1+%32&flag&b=", "application/x-www-form-urlencoded"),
        ["a[]=1 2", "b="]
    );
    assert_eq!(listed("<input name=a value='&amp;'><input name=b value>", "text/html"), ["a=&"]);
}

#[test]
fn urls_headers_and_cookies_print_as_queries() {
    let mut found = Vec::new();
    let mut note = |field: &Field| found.push(format!("{} {}", field.query(), field.value()));
    url_fields("http://host/a%20b/?q=1#top", &mut note);
    header_fields("ETag: x\r\n", &mut note);
    cookie_fields("id=7", &mut note);
    let segment = r#"url regex "^([^?]*)" split "/" nth 3 urlDecode a b"#;
    assert_eq!(
        found,
        [segment, r#"url urlQueryParam "q" 1"#, r#"header "ETag" x"#, r#"cookie "id" 7"#]
    );
}

#[test]
fn cut_and_deep_documents_are_refused() {
    for text in [
        r#"{"a":"b"#,
        "[1,]",
        "{} x",
        "<a><b></a>",
        "<a>",
        &"[".repeat(100_000),
        &"<a>".repeat(100_000),
    ] {
        assert!(!body_fields(text, None, |_| {}), "{text:.20}");
    }
}

#[test]
fn an_xpath_finds_its_own_field_among_many_siblings() {
    let children: String =
        (0..200).map(|n| format!("<e{0} n='a{n}'>t{n}</e{0}>", n % 70)).collect();
    let text = format!("<r>{children}</r>");
    let document = Document::xml(&text).unwrap();
    xml_fields(&text, |field| {
        let query: XPath = format!("string({})", Key::xpath(field.path)).parse().unwrap();
        assert!(
            matches!(query.evaluate(&document), Ok(XPathValue::String(found)) if found == field.value())
        );
    });
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(json!(-1.5)), "[a\"\\\\é\n{]{0,20}".prop_map(Value::from)];
    leaf.prop_recursive(3, 30, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from),
            prop::collection::vec(("[a1é\"'\\\\ ]{1,3}", inner), 1..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn a_jsonpath_finds_the_value_written_in_its_span(document in document(), new in "[b\"\\\\\n]{0,4}") {
let text = format!("{document:#}");
let mut strings = Vec::new();
        let whole = json_fields(&text, |field| {
            strings.extend((field.kind == FieldKind::JsonString).then(|| (field.span.clone(), Key::jsonpath(field.path))));
        });
        prop_assert!(whole);
        for (span, path) in strings {
            let changed = rewrite(&text, [(span, FieldKind::JsonString.escape(&new))]);
            let tree = crate::JsonText::new(&changed);
            let found = path.parse::<JsonPath>().unwrap().select(&tree).unwrap();
            prop_assert_eq!(found.iter().map(|it| it.value().unwrap().into_owned()).collect::<Vec<_>>(), [json!(new)]);
        }
    }

    #[test]
    fn no_text_makes_a_walker_panic(text in "(<a|</a>|<!\\[CDATA\\[|<input name=|[\\[\\]{}<>\"'\\\\:,=&%é1 /?]){0,20}") {
        for content_type in ["html", "xml", "x-www-form-urlencoded"] {
            body_fields(&text, Some(content_type), |field| drop((field.value(), field.query())));
        }
        url_fields(&text, |field| drop(field.value()));
    }
}
