use proptest::prelude::*;

use super::*;

fn masked(key: &str, text: &str, known: &Known) -> String {
    let pseudonyms = Pseudonyms::new(key.as_bytes());
    Pseudonyms::replace(text, None, known, &[], |kind, value| pseudonyms.of(kind, value))
        .unwrap_or_else(|| text.into())
}

#[test]
fn a_stand_in_is_valid_and_the_same_alone_and_in_a_text() {
    let values = [
        ("4111111111111111", Personal::Card),
        ("4111 1111 1111 1111", Personal::Card),
        ("GB82WEST12345698765432", Personal::Account),
        ("DE89 3704 0044 0532 0130 00", Personal::Account),
        ("11010519491231002X", Personal::NationalId),
        ("12345678Z", Personal::NationalId),
        ("078-05-1120", Personal::NationalId),
        ("+1-415-867-5309", Personal::Phone),
        ("13800138000", Personal::Phone),
        ("ann.lee@corp.co.uk", Personal::Email),
    ];
    for (value, kind) in values {
        let stand_in = masked("a", value, &Known::default());
        assert_eq!(
            (Personal::of_value(value), Personal::of_value(&stand_in)),
            (Some(kind), Some(kind)),
            "{stand_in}"
        );
        assert!(stand_in != value && stand_in != masked("b", value, &Known::default()), "{value}");
        assert_eq!(
            masked("a", &format!("转给{value}, thanks"), &Known::default()),
            format!("转给{stand_in}, thanks")
        );
    }
}

#[test]
fn phones_and_mailboxes_reach_nobody() {
    let mask = |value| masked("a", value, &Known::default());
    assert_eq!(&mask("+1-415-867-5309")[6..13], "-555-01");
    assert!(mask("+44 7911 123456").starts_with("+44 7700 900"));
    assert!(mask("13800138000").starts_with("154"));
    assert!(mask("ann@corp.de").ends_with("@example.com"));
}

#[test]
fn a_known_name_is_found_in_free_text_and_other_values_stay() {
    let mut known = Known::default();
    known.add("Ann O'Lee", Personal::Name);
    known.add("王小明", Personal::Name);
    let text = masked("a", "rent for Ann O'Lee, 给王小明的", &known);
    assert!(
        text.starts_with("rent for ") && !text.contains("Lee") && !text.contains("小明"),
        "{text}"
    );
    for plain in [
        "2024-03-11T09:00:00+08:00",
        "1710147600000",
        "20240311000000000123",
        "13800138000.25",
        "Ann O'Leery",
    ] {
        assert_eq!(masked("a", plain, &known), plain);
    }
}

#[test]
fn fields_and_names_are_told_in_several_languages() {
    let kinds =
        ["payee_account_no", "IdNo", "手机号码", "Nachname", "accessToken", "orderId", "amount"]
            .map(Personal::of_name);
    let wanted =
        [Personal::Account, Personal::NationalId, Personal::Phone, Personal::Name, Personal::Token];
    assert_eq!(kinds[..], [&wanted.map(Some)[..], &[None, None]].concat());
    assert_eq!(
        ["Jan van der Berg", "李雷", "工资", "rent due"].map(is_persons_name),
        [true, true, false, false]
    );
}

proptest! {
    #[test]
    fn any_value_of_any_kind_keeps_its_length(value in "[+(]?[0-9]{0,19}[-. A-Zé王]{0,3}[0-9]{0,4}", kind in 0..6usize) {
        let kinds = [Personal::Card, Personal::Account, Personal::NationalId, Personal::Phone, Personal::Name, Personal::Token];
        prop_assert_eq!(Pseudonyms::new(b"k").of(kinds[kind], &value).chars().count(), value.chars().count());
        masked("k", &value, &Known::default());
    }
}
