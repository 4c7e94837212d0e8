//! A case's client, which asks the case source before the first request that may change data.

use std::cell::Cell;
use std::sync::Arc;

use throng_message::{Exchange, Request};
use throng_model::{CaseSource, Control, Delivery};
use throng_wire::{Client, Transport};

pub struct Guarded<'a> {
    client: Client,
    case: &'a str,
    /// Until it has given leave.
    case_source: Cell<Option<&'a dyn CaseSource>>,
}

impl<'a> Guarded<'a> {
    pub fn new(control: &'a Control, case: &'a str) -> Self {
        Self { client: Client::default(), case, case_source: control.case_source().into() }
    }
}

impl Transport for Guarded<'_> {
    async fn send(&self, request: Arc<Request>, delivery: &Delivery) -> Exchange {
        if let Some(case_source) = self.case_source.get().filter(|_| !request.is_safe()) {
            case_source.confirm_lease(self.case).await;
            self.case_source.set(None);
        }
        self.client.send(request, delivery).await
    }

    fn end_visit(&self) {
        self.client.end_visit();
    }
}
