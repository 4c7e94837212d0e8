//! What libxml2 2.9 knows of HTML elements, as observed with xmllint. Hurl's XPath queries see the trees it builds.

pub fn is_void(name: &str) -> bool {
    matches!(
        name,
        "area" | "base" | "basefont" | "br" | "col" | "frame" | "hr" | "img" | "input" | "isindex"
    ) || matches!(name, "link" | "meta" | "param")
}

/// Without a value, such an attribute has its name as one.
pub fn is_flag(attribute: &str) -> bool {
    matches!(
        attribute,
        "checked" | "compact" | "declare" | "defer" | "disabled" | "ismap" | "multiple" | "nohref"
    ) || matches!(attribute, "noresize" | "noshade" | "nowrap" | "readonly" | "selected")
}

/// An end tag is ignored if it would close an element of a higher rank.
pub fn rank(name: &str) -> u8 {
    match name {
        "div" => 1,
        "td" | "th" => 2,
        "tr" => 3,
        "thead" | "tbody" | "tfoot" => 4,
        "table" => 5,
        "head" | "body" => 6,
        "html" => 7,
        _ => 0,
    }
}

/// Whether a start tag closes the innermost open element.
pub fn closes(starting: &str, open: &str) -> bool {
    let is_heading = matches!(open, "h1" | "h2" | "h3" | "h4" | "h5" | "h6");
    let is_block = matches!(open, "head" | "listing" | "p" | "pre" | "xmp");
    let is_table_top = matches!(open, "caption" | "col" | "colgroup");
    let is_row = matches!(open, "p" | "td" | "th" | "tr");
    match starting {
        "a" => matches!(open, "a" | "head"),
        "abbr" | "acronym" | "b" | "bdo" | "big" | "br" | "cite" | "code" | "dfn" | "em"
        | "font" | "i" | "iframe" | "img" | "kbd" | "map" | "q" | "s" | "samp" | "small"
        | "span" | "strike" | "strong" | "sub" | "sup" | "tt" | "u" | "var" => open == "head",
        "address" | "menu" | "ol" | "pre" => matches!(open, "head" | "p" | "ul"),
        "blockquote" | "dir" | "div" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "hr"
        | "listing" | "xmp" => {
            matches!(open, "head" | "p")
        }
        "body" | "frameset" => matches!(open, "head" | "p" | "title"),
        "caption" | "head" | "title" => open == "p",
        "center" => matches!(open, "b" | "font" | "head" | "i" | "p"),
        "col" => matches!(open, "caption" | "p"),
        "colgroup" => is_table_top || open == "p",
        "dd" | "dl" => is_block || matches!(open, "address" | "dir" | "dt" | "menu"),
        "dt" => is_block || matches!(open, "address" | "dd" | "dir" | "menu"),
        "fieldset" => is_block || is_heading || matches!(open, "a" | "legend"),
        "form" => {
            is_block
                || is_heading
                || matches!(open, "address" | "dir" | "dl" | "form" | "menu" | "ol" | "ul")
        }
        "li" => is_block || is_heading || matches!(open, "address" | "dl" | "li"),
        "optgroup" | "option" => open == "option",
        "p" => {
            is_heading
                || matches!(
                    open,
                    "b" | "big" | "head" | "i" | "p" | "s" | "small" | "strike" | "tt" | "u"
                )
        }
        "table" => is_block || is_heading || open == "a",
        "tbody" => is_table_top || is_row || matches!(open, "tbody" | "tfoot" | "thead"),
        "td" | "th" => matches!(open, "a" | "b" | "font" | "i" | "p" | "span" | "td" | "th" | "u"),
        "tfoot" => is_table_top || is_row || matches!(open, "tbody" | "thead"),
        "thead" => is_table_top,
        "tr" => is_table_top || is_row,
        "ul" => is_block || matches!(open, "address" | "dir" | "menu" | "ol"),
        _ => false,
    }
}
