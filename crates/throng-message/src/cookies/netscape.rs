//! The cookie files of curl and Hurl.

use jiff::Timestamp;

use super::{Cookie, CookieJar};

impl CookieJar {
    /// The error is the number of the first line that is neither a cookie nor a comment.
    pub fn from_netscape(text: &str) -> Result<Self, usize> {
        let mut jar = Self::default();
        for (index, line) in text.lines().enumerate() {
            let line = line.trim().trim_start_matches("#HttpOnly_");
            if !line.is_empty() && !line.starts_with('#') {
                jar.insert(cookie(line).ok_or(index + 1)?);
            }
        }
        Ok(jar)
    }

    pub fn to_netscape(&self) -> String {
        let flag = |is_so| if is_so { "TRUE" } else { "FALSE" };
        let line = |cookie: &Cookie| {
            let name = cookie.name();
            let domain = cookie.domain();
            let path = cookie.path();
            let dot = if cookie.subdomains { "." } else { "" };
            let value = cookie.value();
            let subdomains = flag(cookie.subdomains);
            let secure = flag(cookie.secure);
            let expires = cookie.expires.map_or(0, Timestamp::as_second);
            format!("{dot}{domain}\t{subdomains}\t{path}\t{secure}\t{expires}\t{name}\t{value}\n")
        };
        self.cookies
            .iter()
            .map(line)
            .fold("# Netscape HTTP Cookie File\n".to_owned(), |text, line| text + &line)
    }
}

/// Fields are divided by tabs, or by spaces in a line that was typed.
fn cookie(line: &str) -> Option<Cookie> {
    let fields: Vec<_> = if line.contains('\t') {
        line.split('\t').collect()
    } else {
        line.split_whitespace().collect()
    };
    let [domain, subdomains, path, secure, expires, name, value @ ..] = &fields[..] else {
        return None;
    };
    let flag = |word: &str| word.to_ascii_lowercase().parse::<bool>().ok();
    let domain = domain.trim_start_matches('.').to_ascii_lowercase();
    let value = value.join(" ");
    let value_end = name.len() + 1 + value.len();
    let expires = expires.parse().ok()?;
    Some(Cookie {
        text: [name, "=", &value, &domain, path].concat(),
        name_end: name.len(),
        value_end,
        domain_end: value_end + domain.len(),
        subdomains: flag(subdomains)?,
        secure: flag(secure)?,
        expires: Timestamp::from_second(expires).ok().filter(|_| expires != 0),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Headers;

    #[test]
    fn curls_file_is_read() {
        let text = "# remark\r\n\r\n#HttpOnly_.a.test\tTRUE\t/\tFALSE\t0\ts\t1\r\na.test FALSE / FALSE 0 own 2\n\
                    .a.test\tTRUE\t/\tFALSE\t9\told\t3\n.a.test\tTRUE\t/\tFALSE\t0\tempty\t\n";
        let sent = |url: &str| {
            CookieJar::from_netscape(text).unwrap().header_for(&url.parse().unwrap()).unwrap()
        };
        assert_eq!(
            [sent("http://a.test"), sent("http://www.a.test")],
            ["s=1; own=2; empty=", "s=1; empty="]
        );
        assert_eq!(CookieJar::from_netscape("\nsession=1").unwrap_err(), 2);
    }

    proptest! {
        #[test]
        fn a_written_jar_reads_back(
            cookies in prop::collection::vec("[a-c]=[a-z =é]{0,4}(; Secure)?(; Domain=a\\.test)?(; Path=/x)?(; Max-Age=99)?", 0..5),
        ) {
            let url = "https://a.test/x".parse().unwrap();
            let mut headers = Headers::default();
            let mut jar = CookieJar::default();
            cookies.iter().for_each(|cookie| headers.push("Set-Cookie", cookie).unwrap());
            jar.store(&url, &headers);
            let read = CookieJar::from_netscape(&jar.to_netscape()).unwrap();
            prop_assert_eq!((read.header_for(&url), read.to_netscape()), (jar.header_for(&url), jar.to_netscape()));
        }
    }
}
