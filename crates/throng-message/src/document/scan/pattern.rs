//! The XPath queries that one pass can answer: paths that go down or to later siblings, whose predicates look
//! only at a start tag. Any other query, such as one that compares an element's text, needs the tree.

use xpath_eval::{
    Axis, EqualityOp, Expr, FilterExpr, NodeTest, PathExpr, PrimaryExpr, QName, Step as Written,
};

/// How far back a step to a later sibling can count: the bits of its counter.
const MAX_SIBLING_POSITION: u64 = u64::BITS as u64;

/// An XPath query that is simple enough to evaluate while scanning.
#[derive(Debug, PartialEq)]
pub struct Pattern {
    pub steps: Vec<Step>,
    /// The path ends in this attribute of the elements that the steps select.
    pub attribute: Option<AttributeName>,
    /// From `(path)[n]`: only this match counts, where the first is 1.
    pub nth: Option<u64>,
    pub output: Output,
}

/// The function around the path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    Nodes,
    Count,
    Boolean,
    Not,
    String,
    NormalizeSpace,
}

/// One location step of a [`Pattern`].
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub axis: ScanAxis,
    pub test: Test,
    pub predicates: Vec<Predicate>,
}

/// Where a step looks, from a node that the step before it selected.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScanAxis {
    Children,
    Descendants,
    LaterSiblings,
}

/// The node test of a [`Step`].
#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    AnyElement,
    /// From `*[local-name()='…']`.
    LocalName(String),
    Name(QName),
    Text,
}

/// What stands in a step's square brackets.
#[derive(Clone, Debug, PartialEq)]
pub enum Predicate {
    Position(u64),
    Holds(Condition),
}

/// A condition on an element's name or attributes.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Or(Box<Self>, Box<Self>),
    And(Box<Self>, Box<Self>),
    Not(Box<Self>),
    LocalName(String),
    Has(AttributeName),
    Attribute(AttributeName, Comparison, String),
}

/// How an attribute's value is compared with a text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Contains,
    StartsWith,
}

/// The attribute that a pattern names.
#[derive(Clone, Debug, PartialEq)]
pub struct AttributeName {
    pub local: String,
    /// From `@*[local-name()='…']`.
    pub in_any_namespace: bool,
}

impl Pattern {
    /// `None` if the query needs the tree.
    pub fn compile(query: &Expr) -> Option<Self> {
        let (output, path) = match call(query) {
            None => (Output::Nodes, query),
            Some(("count", [path])) => (Output::Count, path),
            Some(("boolean", [path])) => (Output::Boolean, path),
            Some(("not", [path])) => (Output::Not, path),
            Some(("string", [path])) => (Output::String, path),
            Some(("normalize-space", [path])) => (Output::NormalizeSpace, path),
            Some(_) => return None,
        };
        let (path, nth) = match path {
            Expr::Path(PathExpr::Filter(FilterExpr {
                primary: PrimaryExpr::Parenthesized(inner),
                predicates,
            })) if predicates.len() == 1 => (&**inner, Some(position(&predicates[0])?)),
            _ => (path, None),
        };
        let Expr::Path(PathExpr::Location(location)) = path else { return None };
        let (written, attribute) = match location.steps.split_last()? {
            (last, before) if last.axis == Axis::Attribute => (before, Some(attribute_name(last)?)),
            _ => (&location.steps[..], None),
        };
        let steps = steps(written)?;
        let elements = if attribute.is_some() { &steps[..] } else { steps.split_last()?.1 };
        let goes_on_from_text = elements.iter().any(|step| step.test == Test::Text);
        let starts_down = steps.first()?.axis != ScanAxis::LaterSiblings;
        (starts_down && !goes_on_from_text).then_some(Self { steps, attribute, nth, output })
    }
}

fn steps(written: &[Written]) -> Option<Vec<Step>> {
    let is_double_slash = |step: &Written| {
        step.axis == Axis::DescendantOrSelf
            && step.node_test == NodeTest::Node
            && step.predicates.is_empty()
    };
    let mut steps = Vec::new();
    let mut written = written.iter();
    while let Some(next) = written.next() {
        steps.push(match next.axis {
            Axis::Child => step(next, ScanAxis::Children)?,
            Axis::FollowingSibling => step(next, ScanAxis::LaterSiblings)?,
            _ if is_double_slash(next) => {
                let child = written.next().filter(|step| step.axis == Axis::Child)?;
                step(child, ScanAxis::Descendants)?
            }
            _ => return None,
        });
    }
    Some(steps)
}

fn step(written: &Written, axis: ScanAxis) -> Option<Step> {
    let predicate = |expression| match position(expression) {
        Some(position) => Some(Predicate::Position(position)),
        None => condition(expression).map(Predicate::Holds),
    };
    let mut predicates = written.predicates.iter().map(predicate).collect::<Option<Vec<_>>>()?;
    let test = match (&written.node_test, predicates.first().cloned()) {
        (NodeTest::AnyName, Some(Predicate::Holds(Condition::LocalName(name)))) => {
            predicates.remove(0);
            Test::LocalName(name)
        }
        (NodeTest::AnyName, _) => Test::AnyElement,
        (NodeTest::QName(name), _) => Test::Name(name.clone()),
        (NodeTest::Text, None) => Test::Text,
        _ => return None,
    };
    // A step has one counter.
    let mut positions = predicates.iter().filter_map(|predicate| match predicate {
        Predicate::Position(position) => Some(*position),
        Predicate::Holds(_) => None,
    });
    let farthest = if axis == ScanAxis::LaterSiblings { MAX_SIBLING_POSITION } else { u64::MAX };
    let can_count = positions.next().is_none_or(|first| first <= farthest);
    (can_count && positions.next().is_none()).then_some(Step { axis, test, predicates })
}

fn condition(expression: &Expr) -> Option<Condition> {
    let boxed = |inner| condition(inner).map(Box::new);
    let compare = |subject, how, value| {
        let name = attribute(subject).filter(|name| !name.in_any_namespace)?;
        Some(Condition::Attribute(name, how, literal(value)?.to_owned()))
    };
    match (expression, call(expression)) {
        (Expr::Or(left, right), _) => Some(Condition::Or(boxed(left)?, boxed(right)?)),
        (Expr::And(left, right), _) => Some(Condition::And(boxed(left)?, boxed(right)?)),
        (Expr::Equality(left, EqualityOp::Eq, right), _) => match call(left) {
            Some(("local-name", [])) => Some(Condition::LocalName(literal(right)?.to_owned())),
            _ => compare(left, Comparison::Equal, right),
        },
        (Expr::Equality(left, EqualityOp::Ne, right), _) => {
            compare(left, Comparison::NotEqual, right)
        }
        (_, Some(("not", [inner]))) => Some(Condition::Not(boxed(inner)?)),
        (_, Some(("contains", [subject, part]))) => compare(subject, Comparison::Contains, part),
        (_, Some(("starts-with", [subject, part]))) => {
            compare(subject, Comparison::StartsWith, part)
        }
        _ => match primary(expression) {
            Some(PrimaryExpr::Parenthesized(inner)) => condition(inner),
            _ => attribute(expression).map(Condition::Has),
        },
    }
}

fn attribute(expression: &Expr) -> Option<AttributeName> {
    let Expr::Path(PathExpr::Location(location)) = expression else { return None };
    match &location.steps[..] {
        [step] if step.axis == Axis::Attribute && !location.is_absolute => attribute_name(step),
        _ => None,
    }
}

fn attribute_name(step: &Written) -> Option<AttributeName> {
    match (&step.node_test, &step.predicates[..]) {
        (NodeTest::QName(QName { prefix: None, local }), []) => {
            Some(AttributeName { local: local.clone(), in_any_namespace: false })
        }
        (NodeTest::AnyName, [predicate]) => match condition(predicate)? {
            Condition::LocalName(local) => Some(AttributeName { local, in_any_namespace: true }),
            _ => None,
        },
        _ => None,
    }
}

fn primary(expression: &Expr) -> Option<&PrimaryExpr> {
    match expression {
        Expr::Path(PathExpr::Filter(filter)) if filter.predicates.is_empty() => {
            Some(&filter.primary)
        }
        _ => None,
    }
}

/// A function's name and arguments.
fn call(expression: &Expr) -> Option<(&str, &[Expr])> {
    let PrimaryExpr::Function(call) = primary(expression)? else { return None };
    call.name.prefix.is_none().then_some((&call.name.local, &call.args))
}

fn literal(expression: &Expr) -> Option<&str> {
    let PrimaryExpr::Literal(text) = primary(expression)? else { return None };
    Some(text)
}

fn position(expression: &Expr) -> Option<u64> {
    let PrimaryExpr::Number(number) = *primary(expression)? else { return None };
    (number >= 1.0 && number.fract() == 0.0).then_some(number as u64)
}
