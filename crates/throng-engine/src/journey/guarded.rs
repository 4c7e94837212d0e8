//! A case's client, which asks the dealer before the first request that may change data.

use std::cell::Cell;
use std::sync::Arc;

use throng_message::{Exchange, Request};
use throng_model::{Control, Dealer, Delivery};
use throng_wire::{Client, Transport};

pub struct Guarded<'a> {
    client: Client,
    case: &'a str,
    /// Until it has given leave.
    dealer: Cell<Option<&'a dyn Dealer>>,
}

impl<'a> Guarded<'a> {
    pub fn new(control: &'a Control, case: &'a str) -> Self {
        Self { client: Client::default(), case, dealer: control.dealer().into() }
    }
}

impl Transport for Guarded<'_> {
    async fn send(&self, request: Arc<Request>, delivery: &Delivery) -> Exchange {
        if let Some(dealer) = self.dealer.get().filter(|_| !request.is_safe()) {
            dealer.leave_to_write(self.case).await;
            self.dealer.set(None);
        }
        self.client.send(request, delivery).await
    }

    fn end_visit(&self) {
        self.client.end_visit();
    }
}
