//! The addresses in a sitemap, in any of the protocol's forms: XML, an index, a feed or plain text.

use roxmltree::Node;

use super::{Link, Role};
use crate::parse_xml;

/// An error means XML that is not well-formed, or past its limits.
pub fn sitemap_links(text: &str) -> Result<Vec<Link<'static>>, String> {
    let text = text.trim_start();
    if !text.starts_with('<') {
        let addresses = text
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with("http") && line.contains("://"));
        return Ok(addresses.map(|line| Link::new(line.to_owned(), Role::Page)).collect());
    }
    let document = parse_xml(text).map_err(|error| error.to_string())?;
    Ok(document.descendants().filter_map(link_in).collect())
}

fn link_in(node: Node) -> Option<Link<'static>> {
    let role = match (node.parent()?.tag_name().name(), node.tag_name().name()) {
        ("sitemap", "loc") => Role::Sitemap,
        ("url", "loc" | "link") | ("item" | "entry", "link") => Role::Page,
        ("image", "loc") | ("video", "thumbnail_loc" | "content_loc") => Role::Optional,
        _ => return None,
    };
    let text = || {
        node.children().filter(Node::is_text).filter_map(|child| child.text()).collect::<String>()
    };
    let target = node.attribute("href").map_or_else(text, str::to_owned);
    (!target.trim().is_empty()).then(|| Link::new(target.trim().to_owned(), role))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sitemap_cannot_overflow_the_stack() {
        assert_eq!(
            super::sitemap_links(&"<a>".repeat(100_000)).unwrap_err(),
            "its elements nest more than 256 deep"
        );
    }
}
