//! Which node holds which case. It does no I/O.

use std::collections::{BTreeSet, HashMap};

use throng_model::syntax::Listing;
use throng_model::{Case, CaseState};

pub struct Deck {
    pub listings: Vec<Listing>,
    numbers: HashMap<String, usize>,
    pub waiting: BTreeSet<usize>,
    /// The holder's place, and whether it has had leave to write.
    pub leased: HashMap<usize, (usize, bool)>,
    held: HashMap<usize, u64>,
    results: Vec<Option<Case>>,
    /// Results that come after a missing one wait for it.
    told: usize,
    pub extra: Vec<Case>,
    pub has_written: bool,
}

impl Deck {
    pub fn new(listings: Vec<Listing>) -> Self {
        Self {
            numbers: listings.iter().map(|listing| listing.id.clone()).zip(0..).collect(),
            waiting: (0..listings.len()).collect(),
            results: vec![None; listings.len()],
            listings,
            leased: HashMap::new(),
            held: HashMap::new(),
            told: 0,
            extra: Vec::new(),
            has_written: false,
        }
    }

    /// Each case goes to the taker with the most of its room left, while fewer than `most` are out.
    pub fn deal(&mut self, takers: &[(usize, u64)], most: u64) -> HashMap<usize, Vec<String>> {
        let mut dealt = HashMap::<_, Vec<_>>::new();
        while (self.leased.len() as u64) < most && !self.waiting.is_empty() {
            let fullness = takers
                .iter()
                .map(|(place, room)| (self.held.get(place).unwrap_or(&0) * 1000 / room, *place));
            let Some((_, place)) = fullness.min().filter(|(fullness, _)| *fullness < 1000) else {
                break;
            };
            let Some(number) = self.waiting.pop_first() else { break };
            self.leased.insert(number, (place, false));
            *self.held.entry(place).or_default() += 1;
            dealt.entry(place).or_default().push(self.listings[number].id.clone());
        }
        dealt
    }

    fn lease(&mut self, place: usize, id: &str) -> Option<(usize, &mut bool)> {
        let number = *self.numbers.get(id)?;
        self.leased
            .get_mut(&number)
            .filter(|(holder, _)| *holder == place)
            .map(|(_, wrote)| (number, wrote))
    }

    pub fn lets_write(&mut self, place: usize, id: &str) -> bool {
        let is_holder = self.lease(place, id).map(|(_, wrote)| *wrote = true).is_some();
        self.has_written |= is_holder;
        is_holder
    }

    pub fn settle(&mut self, place: usize, case: Case) {
        if let Some((number, _)) = self.lease(place, &case.id) {
            self.leased.remove(&number);
            self.held.entry(place).and_modify(|held| *held -= 1);
            self.results[number] = Some(case);
        } else if !self.numbers.contains_key(&case.id)
            && self.extra.iter().all(|known| known.id != case.id)
        {
            // A tear-down that failed.
            self.extra.push(case);
        }
    }

    /// A case for which `result` gives none waits to be dealt again.
    pub fn take_back(&mut self, place: usize, result: impl Fn(&Listing, bool) -> Option<Case>) {
        for (number, (_, wrote)) in self.leased.extract_if(|_, (holder, _)| *holder == place) {
            self.results[number] = result(&self.listings[number], wrote);
            self.waiting.extend(self.results[number].is_none().then_some(number));
        }
    }

    pub fn skip_the_rest(&mut self, reason: &str) {
        for number in std::mem::take(&mut self.waiting) {
            self.results[number] =
                Some(self.listings[number].case(CaseState::Skipped { reason: reason.into() }));
        }
    }

    pub fn in_order(&mut self) -> Vec<Case> {
        let next: Vec<_> = self.results[self.told..].iter_mut().map_while(Option::take).collect();
        self.told += next.len();
        next
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #[test]
            fn each_case_is_told_once_in_order_and_none_writes_twice(moves in prop::collection::vec((0..3u8, 0..99usize), 0..200)) {
                let listing = |number: usize| Listing {
                    id: number.to_string(), file: String::new(), name: None, tags: vec![], needs: vec![], weight: 1.0,
                };
                let mut deck = Deck::new((0..20).map(listing).collect());
    let mut takers = vec![(0, 2), (1, 4)];
    let mut out = Vec::new();
    let mut wrote = HashMap::new();
    let mut told = Vec::new();
                for (turn, (what, which)) in moves.into_iter().chain([(0, 0); 300]).enumerate() {
                    for (place, ids) in deck.deal(&takers, 5) {
                        out.extend(ids.into_iter().map(|id| (place, id)));
                    }
                    prop_assert!(deck.leased.len() <= 5);
                    let Some((place, id)) = out.get(which % out.len().max(1)).cloned() else { break };
                    match what {
                        0 => {
                            out.retain(|lease| *lease != (place, id.clone()));
                            deck.settle(place, listing(id.parse().unwrap()).case(CaseState::Passed));
                        }
                        1 if deck.lets_write(place, &id) => prop_assert_eq!(*wrote.entry(id).or_insert(place), place),
                        1 => {}
                        _ => {
                            // Its leases stay in `out`, as a lost node may go on talking.
                            deck.take_back(place, |listing, wrote| wrote.then(|| listing.case(CaseState::Error)));
                            takers.iter_mut().filter(|taker| taker.0 == place).for_each(|taker| taker.0 = turn + 2);
                        }
                    }
                    told.extend(deck.in_order().into_iter().map(|case| case.id));
                }
                prop_assert_eq!(told, (0..20).map(|number| number.to_string()).collect::<Vec<_>>());
            }
        }
}
