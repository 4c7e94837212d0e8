//! A start tag, of HTML or XML, and the tests that a step makes of it.

use std::borrow::Cow;

use super::pattern::{AttributeName, Comparison, Condition, Test};
use crate::document::name::Name;

/// An element as the matcher sees it, whether it comes from HTML or from XML.
pub trait Element {
    /// Without its prefix.
    fn name(&self) -> Name<'_>;

    fn has_local_name(&self, name: &str) -> bool;

    /// Whether it is in the namespace that a query means by this prefix, or by none.
    fn has_namespace(&self, prefix: Option<&str>) -> bool;

    fn attribute_values<'a>(
        &'a self,
        name: &'a AttributeName,
    ) -> impl Iterator<Item = Cow<'a, str>>;

    fn passes(&self, test: &Test) -> bool {
        match test {
            Test::AnyElement => true,
            Test::LocalName(name) => self.has_local_name(name),
            Test::Name(name) => {
                self.has_local_name(&name.local) && self.has_namespace(name.prefix.as_deref())
            }
            Test::Text => false,
        }
    }

    fn meets(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Or(left, right) => self.meets(left) || self.meets(right),
            Condition::And(left, right) => self.meets(left) && self.meets(right),
            Condition::Not(inner) => !self.meets(inner),
            Condition::LocalName(name) => self.has_local_name(name),
            Condition::Has(name) => self.attribute_values(name).next().is_some(),
            Condition::Attribute(name, how, wanted) => {
                let value = self.attribute_values(name).next();
                match how {
                    Comparison::Equal => value.is_some_and(|value| value == *wanted),
                    Comparison::NotEqual => value.is_some_and(|value| value != *wanted),
                    Comparison::Contains => value.unwrap_or_default().contains(wanted),
                    Comparison::StartsWith => value.unwrap_or_default().starts_with(wanted),
                }
            }
        }
    }
}
