//! Links that would end the session or change data, as opposed to pages that only talk about it.

use percent_encoding::percent_decode_str;
use throng_message::links::{Effect, Link, Role};

use super::target::{Target, is_among, words};

const LOGOUTS: [&str; 12] = [
    "logout",
    "logoff",
    "signout",
    "signoff",
    "endsession",
    "abmelden",
    "ausloggen",
    "deconnexion",
    "déconnexion",
    "cerrarsesión",
    "uitloggen",
    "退出登录",
];
const DESTRUCTIONS: [&str; 14] = [
    "delete",
    "del",
    "remove",
    "destroy",
    "erase",
    "purge",
    "trash",
    "unsubscribe",
    "deactivate",
    "revoke",
    "cancel",
    "löschen",
    "supprimer",
    "删除",
];
/// Under these, a page named after a verb describes it.
const READING_ROOMS: [&str; 16] = [
    "doc",
    "docs",
    "documentation",
    "manual",
    "reference",
    "help",
    "guide",
    "guides",
    "wiki",
    "blog",
    "tag",
    "tags",
    "commands",
    "glossary",
    "tutorial",
    "faq",
];
const PROGRAMS: [&str; 9] = ["", "php", "asp", "aspx", "jsp", "do", "action", "cgi", "cfm"];
const SEARCHES: [&str; 7] = ["q", "query", "search", "s", "tag", "highlight", "title"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Danger {
    None,
    /// It could end a session, but to a visitor without one it is at worst a redirect.
    IfLoggedIn,
    Always,
}

impl Danger {
    /// `url` is where the link leads.
    pub fn of(link: &Link, url: &str) -> Self {
        let target = Target::of(url);
        if !is_dangerous(link, target) {
            return Self::None;
        }
        // A top folder such as `/logout/` may be a section about it, if its label and the rest are harmless.
        let below = target.path.get(1..).and_then(|path| Some(&path[path.find('/')?..]));
        let is_plain =
            !target.looks_generated() && !link.label.is_empty() && !orders_deletion(link.label);
        match below {
            Some(path) if is_plain && !is_dangerous(link, Target { path, ..target }) => {
                Self::IfLoggedIn
            }
            _ => Self::Always,
        }
    }
}

fn is_dangerous(link: &Link, target: Target) -> bool {
    if link.effect == Effect::Confirms || asks_for_action(target) {
        return true;
    }
    let (stem, extension) = target.file();
    let is_program = is_among(extension, &PROGRAMS);
    let is_labelled_logout =
        link.role == Role::Page && link.label.len() <= 20 && is_logout(&[link.label]);
    let is_reading = || {
        target.query.is_empty()
            && target.segments().any(|segment| is_among(segment, &READING_ROOMS))
    };
    if !is_program {
        // A file is only read. But `logout.html` may be a program in disguise, and a deletion needs an id.
        let deletes = is_among(stem, &DESTRUCTIONS)
            && !target.query.is_empty()
            && extension.starts_with("htm");
        let is_bare =
            extension.starts_with("htm") && is_among(&words(stem).collect::<String>(), &LOGOUTS);
        let logs_out = is_bare || (is_labelled_logout && is_logout(&[stem]));
        return deletes || (logs_out && !is_reading());
    }
    let has_id = !target.query.is_empty()
        || target.segments().any(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    let is_labelled_deletion = orders_deletion(link.label);
    let named = target.segments().any(|segment| {
        let parts = parts_of(segment.split('.').next().unwrap_or_default());
        let deletes =
            parts.iter().any(|part| is_destruction(part) && (part != "del" || parts.len() == 1));
        parts.len() <= 3
            && (is_logout(&parts)
                || (deletes && (has_id || parts.len() == 1 || is_labelled_deletion)))
    });
    ((named || is_labelled_logout) && !is_reading())
        || (has_id && is_labelled_deletion && !is_reading())
        || (named && has_id && is_labelled_deletion)
}

/// A lone "Cancel" leads back from a form, and a "Trash can" is for sale.
fn orders_deletion(label: &str) -> bool {
    let mut rest = words(label);
    let Some(first) = rest.next().filter(|first| is_destruction(first)) else { return false };
    match rest.take(3).count() {
        0 => !first.eq_ignore_ascii_case("cancel"),
        1 | 2 => !is_among(first, &["trash", "del"]),
        _ => false,
    }
}

/// `?action=delete`, `?logout=1`, `?add-to-cart=7`.
fn asks_for_action(target: Target) -> bool {
    target.pairs().filter(|(name, _)| !is_among(name, &SEARCHES)).any(|(name, value)| {
        let is_action = |text: &str| {
            let parts = parts_of(text);
            parts.len() <= 3 && (is_logout(&parts) || parts.iter().any(|part| is_destruction(part)))
        };
        let is_address = value.contains(['/', '%', '.']) && name != "route";
        name == "add-to-cart" || is_action(name) || (!is_address && is_action(value))
    })
}

/// `deleteUser` and `delete_user` are both two parts, in lower case.
fn parts_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in percent_decode_str(name).decode_utf8_lossy().chars() {
        spaced.extend(
            (after_lower && c.is_uppercase()).then_some(' ').into_iter().chain(c.to_lowercase()),
        );
        after_lower = c.is_lowercase();
    }
    words(&spaced).map(str::to_owned).collect()
}

/// Whether the parts end or begin with a word for logging out, which may itself be in two parts.
fn is_logout(parts: &[impl AsRef<str>]) -> bool {
    let parts: Vec<_> =
        parts.iter().flat_map(|part| words(part.as_ref())).filter(|word| *word != "nbsp").collect();
    let ends = (1..=parts.len().min(2))
        .flat_map(|length| [&parts[..length], &parts[parts.len() - length..]]);
    parts.len() <= 3
        && ends.map(|end| end.concat().to_lowercase()).any(|word| LOGOUTS.contains(&word.as_str()))
}

fn is_destruction(word: &str) -> bool {
    DESTRUCTIONS.contains(&word.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(target: &str, label: &str) -> Danger {
        Danger::of(
            &Link { label, ..Link::new(target, Role::Page) },
            &format!("http://site.test{target}"),
        )
    }

    #[test]
    fn a_top_folder_with_a_harmless_label_endangers_only_a_session() {
        assert_eq!(judged("/logout/", "About sessions"), Danger::IfLoggedIn);
        for (target, label) in
            [("/logout/", "Log out"), ("/logout/", ""), ("/my/logout/", "Ann"), ("/delete/7", "x")]
        {
            assert_eq!(judged(target, label), Danger::Always, "{target}");
        }
    }

    #[test]
    fn links_that_act_are_dangerous() {
        for (target, label) in [
            ("/logout", ""),
            ("/users/sign_out", ""),
            ("/Account/LogOff", ""),
            ("/session/end", "Sign&nbsp;out"),
            ("/logout.html", "Log out"),
            ("/sign-out.html", ""),
            ("/wp-login.php?action=logout&_wpnonce=1", ""),
            ("/index.php?route=account/logout", ""),
            ("/posts/7/delete", "x"),
            ("/blog/7/delete", "Delete"),
            ("/deleteUser.php?id=7", ""),
            ("/cart?remove_item=7", ""),
            ("/item/7/x", "Delete"),
            ("/account/delete-account", "Delete my account"),
            ("/shop/?add-to-cart=7", ""),
        ] {
            assert_eq!(judged(target, label), Danger::Always, "{target}");
        }
    }

    #[test]
    fn pages_that_talk_about_it_are_not() {
        for (target, label) in [
            ("/sql-delete.html", "DELETE"),
            ("/algorithm/remove.html", "remove"),
            ("/docs/delete", "DELETE"),
            ("/how-logout-works.html", "How logout works"),
            ("/how-logout-works", "How logout works"),
            ("/2020/how-to-delete-a-branch/", "How to delete a branch"),
            ("/icons/delete.png?v=2", ""),
            ("/search?q=delete", "search"),
            ("/login?next=/logout", ""),
            ("/catalog-output", "Catalog output"),
            ("/7/playa-del-carmen", ""),
            ("/posts/7", "Cancel"),
            ("/item/7", "Trash can"),
        ] {
            assert_eq!(judged(target, label), Danger::None, "{target}");
        }
    }
}
