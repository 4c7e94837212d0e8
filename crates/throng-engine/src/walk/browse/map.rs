//! What all visitors together know of the site: its resources, and the names under which they are counted.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use throng_message::links::guard::{Assessment, Reason};
use throng_message::links::target::{Target, is_among, origin_of};
use throng_message::links::{Robots, Role, url_template};
use throng_model::{Omission, ResourceOutcome};
use url::Url;

use crate::walk::atlas::Atlas;
use crate::walk::links::Found;
use crate::walk::reading::Reading;
use crate::walk::scope::{Origins, Patterns};

/// Beyond so many templates, URLs are grouped by their top folder, and beyond twice as many, all together.
const MOST_TEMPLATES: usize = 80;
/// Files of one of these kinds in one folder differ only in their content.
const STATIC_FILES: [&str; 19] = [
    "html", "htm", "css", "js", "mjs", "png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico",
    "woff", "woff2", "ttf", "pdf", "txt", "zip",
];

/// A link that visitors may follow or load.
#[derive(Clone, Debug)]
pub struct Way {
    pub place: u32,
    pub url: Arc<Url>,
    pub role: Role,
}

/// Where a response leads.
#[derive(Debug, Default)]
pub struct Document {
    pub redirect: Option<Way>,
    pub assets: Vec<Way>,
    pub links: Vec<Way>,
}

pub struct Map {
    pub atlas: Atlas,
    origins: Origins,
    robots: Robots,
    patterns: Patterns,
    templates: HashSet<String>,
    /// Resources whose links are in the atlas.
    charted: HashSet<u32>,
    /// What all links so far say about whether each resource acts.
    pub assessments: HashMap<u32, Assessment>,
}

impl Map {
    pub fn new(origins: Origins, robots: Robots, patterns: Patterns) -> Self {
        Self {
            atlas: Atlas::default(),
            origins,
            robots,
            patterns,
            templates: HashSet::default(),
            charted: HashSet::default(),
            assessments: HashMap::default(),
        }
    }

    pub fn place(&mut self, url: &str) -> Option<u32> {
        self.atlas.find(url).or_else(|| self.atlas.add(url, !self.origins.contain(url)))
    }

    /// Records an answer. The first failure stands, so that the report shows it.
    pub fn record(&mut self, place: u32, reading: &Reading) {
        let before = self.atlas.resources[place].fate;
        self.atlas.record(place, reading);
        if before.is_broken() {
            self.atlas.resources[place].fate = before;
        }
    }

    /// Takes in the links of the resource at `from`.
    pub fn chart(&mut self, from: u32, reading: &Reading) -> Document {
        let mut document = Document::default();
        let mut places = Vec::new();
        for link in &reading.links.found {
            let Some(place) = self.place(&link.identity) else { continue };
            places.push(place);
            let way = self.admit(place, link).then(|| link.url()).flatten().map(|url| Way {
                place,
                url: url.into(),
                role: link.role,
            });
            match link.role {
                _ if reading.redirects => {
                    (document.redirect, self.atlas.resources[from].redirects_to) =
                        (way, Some(place))
                }
                Role::Page if place != from => document.links.extend(way),
                role if role.loads_with_page() => document.assets.extend(way),
                _ => {}
            }
        }
        if !places.is_empty() && self.charted.insert(from) {
            self.atlas.link(from, places);
        }
        document
    }

    /// Other sites did not ask for load. robots.txt is for where to go, not for what a page needs.
    fn admit(&mut self, place: u32, link: &Found) -> bool {
        let url = link.identity.as_str();
        let assessment = self.assessments.entry(place).or_insert(link.assessment);
        *assessment = link.assessment.max(*assessment);
        // A visitor does not click a link that sends another method, even if the address is a page.
        let may_act = assessment.refusal().is_some()
            || link.assessment == Assessment::Doubtful(Reason::Method);
        let resource = &mut self.atlas.resources[place];
        let omission = match link.role {
            _ if resource.external => Omission::External,
            Role::Page if self.patterns.leave_out(url) => Omission::Excluded,
            Role::Page if !self.robots.allows(&url[origin_of(url).len()..]) => Omission::Robots,
            _ if self.patterns.exclude(url) => Omission::Excluded,
            _ if self.patterns.vouch_for(url) => return true,
            _ if may_act => Omission::Dangerous,
            _ => return true,
        };
        if resource.fate.omission().is_some() {
            resource.fate = ResourceOutcome::LeftOut(omission);
        }
        false
    }

    /// The template under which a resource is counted.
    pub fn template(&mut self, place: u32) -> String {
        let url = &*self.atlas.resources[place].url;
        let target = Target::of(url);
        let exact = match (target.file(), target.path.rsplit_once('/')) {
            ((stem, extension), Some((folder, _)))
                if is_among(extension, &STATIC_FILES) && stem != "index" =>
            {
                format!("{}/{{name}}.{extension}", url_template(folder))
            }
            _ => url_template(&url[origin_of(url).len()..]),
        };
        let by_folder = || {
            format!(
                "{}/*",
                url_template(&format!("/{}", target.segments().next().unwrap_or_default()))
            )
        };
        for (template, most) in [(exact, MOST_TEMPLATES), (by_folder(), 2 * MOST_TEMPLATES)] {
            if self.templates.contains(&template)
                || (self.templates.len() < most && self.templates.insert(template.clone()))
            {
                return template;
            }
        }
        "/*".to_owned()
    }
}
