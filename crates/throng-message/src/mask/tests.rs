use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;

use super::*;

#[test]
fn credentials_and_personal_data_are_hidden_without_being_declared() {
    for (text, shown) in [
        (
            "http://ann:p@ss@host/a?api_key=k1&page=2#top",
            "http://***@host/a?api_key=***&page=2#top",
        ),
        (
            "user%5Bpassword%5D=a%26b&mail=ann%40shop.example",
            "user%5Bpassword%5D=***&mail=***%40shop.example",
        ),
        (
            r#"{"accessToken": "a\"b", "pin":1234, "n":1}"#,
            r#"{"accessToken": "***", "pin":***, "n":1}"#,
        ),
        (r#"{"data":"{\"password\":\"x\"}"}"#, r#"{"data":"{\"password\":\"***\"}"}"#),
        ("<w:Password Type='t'>x</w:Password>", "<w:Password Type='t'>***</w:Password>"),
        ("<a secret='x'><pwd><![CDATA[<]]></pwd>", "<a secret='***'><pwd><![CDATA[***]]></pwd>"),
        (r#"<input value="x>" hidden name="csrf">"#, r#"<input value="***" hidden name="csrf">"#),
        ("/feed/WyJ3ZyJd.7gRLuW6tPMJQD2N3kcty4VmbqDH.xml", "/feed/WyJ3ZyJd.***.xml"),
        ("org.example.AbstractHttp2RequestHandler", "org.example.AbstractHttp2RequestHandler"),
        ("<input type=password value=x>", "<input type=password value=***>"),
        (
            "form-data; name=\"passwd\"\r\n\r\nx y\r\n--b",
            "form-data; name=\"passwd\"\r\n\r\n***\r\n--b",
        ),
        ("Cookie: a=1; b=2\r\nX: 1", "Cookie: a=***; b=***\r\nX: 1"),
        ("got eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln!", "got ***!"),
        ("4111 1111 1111 1111 or 378282246310005", "*** or ***"),
        (
            "db:\n  password: s3cret\r\nX-Api-Key: K\npwd = a-b \n",
            "db:\n  password: ***\r\nX-Api-Key: ***\npwd = *** \n",
        ),
        ("+1 415 555 2671, 078-05-1120, DE89370400440532013000", "***, ***, ***"),
        (concat!("[AKIA", "IOSFODNN7EXAMPLE, ghp", "_0123456789abcdefghij]"), "[***, ***]"),
        ("db_pass=a&DB_PW=b&bypass=c", "db_pass=***&DB_PW=***&bypass=c"),
        (
            r#"{"name":"Ann Lee","email":"a@b.de","address":"12 Baker Street","lastName":"Lee"}"#,
            r#"{"name":"***","email":"***@b.de","address":"***","lastName":"***"}"#,
        ),
        ("/cb?code=4a1b2c3d4e5f60718293&state=1", "/cb?code=***&state=1"),
    ] {
        assert_eq!(Masker::default().text(text), shown);
    }
}

#[test]
fn harmless_look_alikes_stay() {
    for text in [
        r#"{"token_type":"Bearer","max_tokens":5,"password":null,"key":"colour","code":"US","passed":1}"#,
        r#"{"name":"Desk Lamp","username":"ann","address":"10.0.0.1"}"#,
        "4111111111111112 1798761599123 0.4111111111111111 logo@2x.png lodash@4.17.21",
        r#"invalid token: jsonpath "$.token" == "{{token}}" password={{password}}"#,
        "token: jsonpath \"$.token\"\ntoken: body\npassword: {{password}}\ncredentials:\n  Ann\n/orders/13800138000",
        r#"<input name="user" value="ann"><credentials><user>ann</user></credentials>"#,
    ] {
        assert_eq!(Masker::default().text(text), text);
    }
}

#[test]
fn headers_keep_their_scheme_and_cookies_their_names() {
    let headers =
        b"authorization: Basic YTpi\nX-Api-Key: k\nSet-Cookie: s=1; Path=/\nAccept: */*\n";
    let shown = Masker::default().headers(&Headers::from_wire(headers));
    assert_eq!(
        shown.iter().map(|(_, value)| value).collect::<Vec<_>>(),
        ["Basic ***", "***", "s=***; Path=/", "*/*"]
    );
}

#[test]
fn a_learned_credential_is_hidden_where_nothing_names_it() {
    let mut masker = Masker::default();
    masker.learn(&Headers::from_wire(b"Cookie: sid=0123abcd; lang=en\n"), "password=open%20sesame");
    assert_eq!(masker.text("0123abcd, open sesame, en"), "***, ***, en");
}

/// Each text is shown as it is, but for what stands between « and ».
fn assert_hidden(cases: &[&str]) {
    let wrong: Vec<_> = cases
        .iter()
        .filter_map(|case| {
            let parts = case.split(['«', '»']).enumerate();
            let expected: String =
                parts.map(|(index, part)| if index % 2 == 1 { MASK } else { part }).collect();
            let shown = Masker::default().text(&case.replace(['«', '»'], "")).into_owned();
            (shown != expected).then(|| format!("{shown} is not {expected}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_sibling_a_parent_or_a_list_names_a_secret() {
    assert_hidden(&[
        r#"{"env":[{"name":"DB_PASSWORD","value":"«open»"},{"name":"DB_HOST","value":"db1"}]}"#,
        r#"[{"ParameterValue":"«open»","ParameterKey":"AdminPassword"}]"#,
        r#"{"feld":"Kennwort","inhalt":"«Sommer2024»"}"#,
        r#"{"credentials":{"user":"ann2024","value":"«open»","prod":"«Hunter2ddd»"},"n":"Hunter2"}"#,
        r#"{"tokens":["«Hunter2eee»","«Hunter2fff»"],"password":["«one»","«two»"]}"#,
        r#"{"args":["--password","«open»","--host","db1"]}"#,
        r#"{"data":{"db":"«b3Blbg==»"},"kind":"Secret"}"#,
        r#"INFO it's sent: {'name': 'api_key', 'value': '«open»"#,
        r#"<add key="SmtpPassword" value="«open»"/><add key="Port" value="25"/>"#,
        r#"<entry key="db.password">«open»</entry><entry key="db.user">ann</entry>"#,
        "<p><name>password</name><value>«open»</value></p><p><name>user</name><value>ann</value></p>",
        "<Tokens><string>«Hunter2eee»</string></Tokens><string>Hunter2</string>",
        "- name: DB_PASSWORD\n  value: «Open»\n- name: MODE\n  value: Fast",
        "env[0][name]=SECRET&env[0][value]=«open»&user[password][first]=«open»&tokens[]=«Hunter2e»",
    ]);
}

#[test]
fn a_value_is_judged_by_its_looks_and_its_place() {
    assert_hidden(&[
        "/feed?key=«Zq8vLm3Tx9RbA»&sig=«Hd4nWc7Ky2PeB»&zugang=«Jf6sGu5Mv8QaCx71LpZe»&key=colour",
        "Server=db;User Id=sa;Password=«Hunter2»;Pwd={«a;b»};Timeout=30",
        "app:«open»@tcp(db:3306)/shop jdbc:oracle:thin:scott/«tiger»@db",
        concat!("«sk-", "proj-Ab3dEf6hAb3dEf6hAb3dEf6hAb3dEf6h» was refused"),
        "login failed, password: «Hunter2x», token: expired, sent Basic «YW5uOm9wZW4=»",
        "User(name=ann, password=«open», age=3) --api-key «Hunter2x» --verbose",
        r#"{"密码":"«open»","contraseña":"«open»","пароль":"«open»"} 用户密码：«abc12345»，请"#,
        r#"{"SECRET_KEY_BASE":"«9f8e7d6c5b4a39281706»","x":"«Jf6sGu5Mv8QaCx71LpZeJf6sGu5Mv8Qa»"}"#,
        r#"{"dateOfBirth":"«1984-03-17»","passportNumber":"«C01X00T47»","date":"1984-03-17"}"#,
    ]);
    assert_eq!(Masker::default().header("X-Auth", "Jf6sGu5Mv8QaC"), MASK);
}

#[test]
fn a_card_code_a_one_time_code_or_a_pin_may_have_a_prefix() {
    assert_hidden(&[
        r#"{"cardCvc":"«737»","card_cvv2":"«123»","new_pin":"«4821»","otp_code":"«493021»"}"#,
        "pinConfirmation=«4821»&smsOtp=«493021»&gpio_pin=17&spin=3&pin_count=2",
    ]);
}

#[test]
fn a_hexadecimal_key_and_a_strong_password_need_no_known_name() {
    const HEX: &str = "9f8e7d6c5b4a392817069f8e7d6c5b4a";
    assert_hidden(&[
        &format!("/feed?t=«{HEX}»&commit={HEX}&order_id={HEX}"),
        r##"{"lozinka":"«Tajna123!»","boja":"#FFaa0011","klasa":"Outer$Inner1","sku":"Ab-12345"}"##,
    ]);
    assert_eq!(Masker::default().header("X-Api", HEX), MASK);
}

#[test]
fn the_reply_to_a_sign_in_gives_its_password_away() {
    let sent = r#"{"korisnik":"ana","lozinka":"tajna123"}"#;
    let shown = |headers: &[u8], reply| {
        let mut masker = Masker::default();
        masker.learn_reply(sent, &Headers::from_wire(headers), reply);
        masker.text(sent).into_owned()
    };
    let hidden = sent.replace("tajna123", MASK);
    assert_eq!(shown(b"Set-Cookie: s=1\n", ""), hidden);
    assert_eq!(shown(b"", r#"{"token":"x"}"#), hidden);
    assert_eq!(shown(b"", r#"{"id":7}"#), sent);
}

#[test]
fn a_password_in_an_address_may_hold_what_ends_a_host() {
    assert_hidden(&[
        r#"{"dsn":"postgres://«app:Ab3/xYz9»@db/shop","b":"amqp://«u:12?p@s/s»@mq"}"#,
        "redis://«:pa#ss1»@cache:6379 https://«ci:Ab3/xYz9»@git/repo",
        "http://shop:8080/@ann http://[::1]/@ann http://«a:b»@shop/@ann s3://bucket/a@b",
    ]);
}

#[test]
fn ordinary_data_near_credentials_stays() {
    assert_hidden(&[
        r#"{"errors":{"password":["is too short"]},"required":["password","address_line1"]}"#,
        r#"{"field":"password","code":"too_short"} {"tokens":["Hello","world"]}"#,
        r#"{"Key":"photos/2024/img001.jpg","key":"PROJ-1234","nextPageToken":"Zq8vLm3Tx9RbA"}"#,
        r#"{"id":"Jf6sGu5Mv8QaCx71LpZeJf6sGu5Mv8Qa","commit":"9f8e7d6c5b4a392817069f8e7d6c5b4a39281706"}"#,
        r#"{"token":{"id":"a1b2c3d4e5","expires_at":"2024-01-15T10:00:00Z","scopes":["read:user"]}}"#,
        r#"<label for="password">Password</label><input type="submit" name="reset_password" value="Go">"#,
        "arn:aws:secretsmanager:eu:1:secret:MyDb-a1B2c3 ?userid=woAJ2GCAAAXtWyujaWJHDDGi0mAC",
        "sk-learn-is-a-library-for-machine-learning Basic auth",
    ]);
}

#[test]
fn many_secrets_are_found_like_few_and_a_clone_learns_alone() {
    let secrets: Vec<_> = (0..200).map(|n| format!("word {n}!")).chain(["zz".into()]).collect();
    let masker = Masker::new(&secrets);
    let mut clone = masker.clone();
    clone.add("later");
    let text = format!("word+7! zz later word 1999! {}", STANDARD.encode("word 199!"));
    assert_eq!(masker.text(&text), "*** *** later word 1999! ***");
    assert_eq!(clone.text(&text), "*** *** *** word 1999! ***");
}

proptest! {
    #[test]
    fn found_secrets_are_in_order_and_within_the_text(
        text in r#"(token|tokens|name|value|--pwd |[<>/{}\[\],:="' ;&@$é：\\\n]|<!\[CDATA\[|\]\]>|</a>|<a |Ab1x2Y3z){0,40}"#,
    ) {
        let spans = find_secrets(&text);
        prop_assert!(spans.iter().all(|span| text.get(span.clone()).is_some()));
        prop_assert!(spans.windows(2).all(|pair| pair[0].end < pair[1].start));
    }

    #[test]
    fn a_declared_secret_is_hidden_in_every_escaping(secret in "Q[a-c &<\"/+%é😀\\\\]{0,12}Z") {
        let json = |text: &str| serde_json::to_string(text).unwrap();
        let form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        for written in [
            utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string(),
            json(&json(&secret)),
            secret.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
            secret.replace('&', "&amp;").replace('<', "&#60;").replace('é', "&#xE9;"),
            form.replace('%', "%25"),
            form,
        ] {
            let shown = Masker::new([&secret]).text(&written).into_owned();
            prop_assert_eq!(shown.trim_matches(['"', '\\']), MASK, "{}", written);
        }
    }

    #[test]
    fn base64_shows_nothing_of_a_secret_at_any_alignment(
        before in "[a-z]{0,4}", after in "[a-z]{0,4}", first in "A[!-/]{6}B", second in "Y[:-@]{6}Z",
    ) {
        for alphabet in [STANDARD, URL_SAFE] {
            let shown = |secret: &str| {
                Masker::new([secret]).text(&alphabet.encode(format!("{before}{secret}{after}"))).into_owned()
            };
            prop_assert_eq!(shown(&first), shown(&second));
        }
    }

    #[test]
    fn a_cut_never_shows_the_start_of_a_secret(limit in 0..40usize) {
        let shown = Masker::new(["XYZXYZ"]).start_of("é XYZXYZ 4111111111111111 pwd=XX", limit);
        prop_assert!(!shown.contains(['X', '4']), "{shown}");
    }

    #[test]
    fn no_text_panics(text in r#"(token|<|>|<input |=|"|'|:|é|%C3|%A9|\\|\\u00e9|&#233;|@|\r\n| |Cookie: |\[|a\.bc){0,16}"#) {
        prop_assert!(Masker::new(["éé"]).text(&text).matches("éé").count() == 0);
    }
}
