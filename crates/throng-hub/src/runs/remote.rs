//! The remote transport: the engine runs on the hub, and each of its requests is leased to a node or
//! a volunteer. Crawls on nodes and all runs with volunteers work this way.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use throng_message::{Exchange, Fault, FaultKind, Headers, Request, Response, Timings};
use throng_model::{Control, Delivery, Diagnostic, Event, NodeState, Plan, Secrets, Stop};
use throng_wire::Transport;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

use super::{Job, News, Stage};
use crate::fleet::protocol::{
    Assignment, NodeCommand, RemoteRequest, RemoteResult, Reply, Report, Times,
};
use crate::incomplete;

/// What an engine on the hub asks of its coordinator.
pub enum Call {
    Send(Box<Lease>),
    Event(Event),
    Ended(Result<(), Diagnostic>),
}

/// A request that waits for its answer. If this is dropped, it was not sent.
pub struct Lease {
    pub request: Arc<Request>,
    pub delivery: Delivery,
    answer: oneshot::Sender<Exchange>,
}

/// Has each request sent by a node or a volunteer, whichever the run's coordinator leases it to.
struct RemoteTransport(UnboundedSender<Call>);

impl Transport for RemoteTransport {
    async fn send(&self, request: Arc<Request>, delivery: &Delivery) -> Exchange {
        let (answer, answered) = oneshot::channel();
        let lease = Lease { request: Arc::clone(&request), delivery: delivery.clone(), answer };
        // If nobody is left to take the lease, it is dropped, which ends the wait below.
        let _ = self.0.send(Call::Send(Box::new(lease)));
        answered.await.unwrap_or_else(|_| {
            unanswered(request, Fault::new(FaultKind::NotSent, "no node was left to send it"))
        })
    }
}

fn unanswered(request: Arc<Request>, fault: Fault) -> Exchange {
    Exchange { request, response: Err(fault), timings: Timings::starting(Instant::now()) }
}

/// An engine that opens no connection of its own. It stops when this is dropped.
pub struct Deskbound {
    pub calls: UnboundedReceiver<Call>,
    pub control: Control,
}

impl Deskbound {
    pub fn poll_call(&mut self, context: &mut std::task::Context) -> std::task::Poll<Option<Call>> {
        self.calls.poll_recv(context)
    }
    pub fn start(mut plan: Plan, secrets: Secrets) -> Result<Self, Diagnostic> {
        let (caller, calls) = unbounded_channel();
        let control = Control::new().0;
        // Should anything in the engine try to connect from the hub, no host is allowed.
        Arc::make_mut(&mut plan.delivery.route).allow = Some(Arc::default());
        let engine = Self { calls, control: control.clone() };
        let run = move || {
            let connect = || RemoteTransport(caller.clone());
            let outcome = control.intercept(
                |control| throng_engine::run_over(&plan, &secrets, control, &connect),
                |event| drop(caller.send(Call::Event(event))),
            );
            let _ = caller.send(Call::Ended(outcome));
        };
        std::thread::Builder::new()
            .spawn(run)
            .map_err(|error| incomplete(format!("cannot start a thread: {error}")))?;
        Ok(engine)
    }
}

impl Drop for Deskbound {
    fn drop(&mut self) {
        self.control.request_stop(Stop::Now);
    }
}

pub async fn conduct(stage: &mut Stage, job: &Job) -> Result<(), Diagnostic> {
    let engage = |stage: &Stage| {
        stage.hand_out(stage.active(), &job.plan, &job.secrets);
        stage.command(stage.active(), NodeCommand::Prepare(Assignment::Requests));
    };
    engage(stage);
    let mut engine = Deskbound::start(job.plan.clone(), job.secrets.clone())?;
    let mut waiting = VecDeque::new();
    let mut leases = Leases::default();
    let mut outcome = Ok(());
    loop {
        tokio::select! {
            Some(call) = engine.calls.recv() => match call {
                Call::Send(lease) => waiting.push_back(*lease),
                Call::Event(event) => stage.emit(event),
                Call::Ended(ending) => {
                    stage.active().collect::<Vec<_>>().into_iter().for_each(|place| stage.retire(place, NodeState::Done));
                    return outcome.and(ending);
                }
            },
            news = stage.next() => match news {
                News::Report(place, Report::Fetched(fetched)) => leases.settle(stage, place, *fetched),
                News::Report(_, Report::Ended(ending)) => return ending.and(Err(incomplete("a node ended too soon"))),
                News::Lost(place) => {
                    let name = &stage.crew[place].tally.name;
                    stage.problem("node-lost", format!("{name} was lost, and its requests went to other nodes"), false);
                    waiting.extend(leases.take_back(place).into_iter().filter_map(|lease| lease.unless_unsafe(job.repeat_writes)));
                }
                News::Stop => engine.control.request_stop(stage.stop),
                _ => {}
            },
        }
        if !stage.has_crew() && outcome.is_ok() {
            outcome = stage.find_stand_in(&job.wanted).await.map(|_| engage(stage));
            engine.control.request_stop(if outcome.is_ok() { stage.stop } else { Stop::Now });
        }
        while let Some(place) = leases.least_busy(stage).filter(|_| stage.has_started())
            && let Some(lease) = waiting.pop_front()
        {
            leases.grant(stage, place, lease);
        }
    }
}

/// The requests that nodes are sending now.
#[derive(Default)]
pub struct Leases {
    /// By the number that they were sent under.
    out: HashMap<u64, Granted>,
    held: HashMap<usize, u64>,
    granted: u64,
}

/// A lease that a node holds.
struct Granted {
    holder: usize,
    at: Instant,
    lease: Lease,
}

impl Leases {
    pub fn held_by(&self, place: usize) -> u64 {
        self.held.get(&place).copied().unwrap_or_default()
    }

    fn least_busy(&self, stage: &Stage) -> Option<usize> {
        let ready = stage.active().filter(|place| stage.crew[*place].is_ready);
        ready.min_by_key(|place| (self.held_by(*place), stage.crew[*place].tally.requests))
    }

    pub fn grant(&mut self, stage: &Stage, place: usize, lease: Lease) {
        self.granted += 1;
        let Request { method, url, raw_target, headers, body } = &*lease.request;
        let remote_request = RemoteRequest {
            number: self.granted,
            method: method.to_string(),
            url: (**url).clone(),
            raw_target: raw_target.clone(),
            headers: pairs_of(headers),
            body: STANDARD.encode(body),
            delivery: if stage.crew[place].profile.browser.is_some() {
                Delivery::default()
            } else {
                lease.delivery.clone()
            },
        };
        stage.command([place], NodeCommand::Request(Box::new(remote_request)));
        *self.held.entry(place).or_default() += 1;
        self.out.insert(self.granted, Granted { holder: place, at: Instant::now(), lease });
    }

    /// The lease and its exchange, if this member holds it.
    pub fn redeem(&mut self, place: usize, fetched: RemoteResult) -> Option<(Lease, Exchange)> {
        self.out.get(&fetched.number).filter(|granted| granted.holder == place)?;
        let Granted { at: started, lease, .. } = self.out.remove(&fetched.number)?;
        self.held.entry(place).and_modify(|held| *held -= 1);
        let Times { total, dns, connect, tls, first_byte, bytes_sent, bytes_received } =
            fetched.times;
        // It cannot have taken longer than the hub waited for it.
        let ended = started + total.min(started.elapsed());
        let timings =
            Timings { started, ended, dns, connect, tls, first_byte, bytes_sent, bytes_received };
        let response =
            fetched.reply.map(|Reply { version, status, headers, trailers, body, body_size }| {
                let trailers = (!trailers.is_empty()).then(|| Box::new(headers_of(&trailers)));
                let headers = headers_of(&headers);
                let body = STANDARD.decode(body).unwrap_or_default();
                Response {
                    version,
                    status,
                    headers,
                    trailers,
                    body,
                    body_size,
                    ..Response::default()
                }
            });
        let exchange = Exchange { request: Arc::clone(&lease.request), response, timings };
        Some((lease, exchange))
    }

    fn settle(&mut self, stage: &mut Stage, place: usize, fetched: RemoteResult) {
        let Some((lease, exchange)) = self.redeem(place, fetched) else { return };
        if !exchange.response.as_ref().is_err_and(|fault| fault.kind == FaultKind::NotSent) {
            stage.crew[place].count(&exchange);
        }
        lease.answer(exchange);
    }

    /// The members that have held a lease for longer than this.
    pub fn overdue(&self, longest: std::time::Duration) -> std::collections::BTreeSet<usize> {
        self.out
            .values()
            .filter(|granted| granted.at.elapsed() > longest)
            .map(|granted| granted.holder)
            .collect()
    }

    pub fn take_back(&mut self, place: usize) -> Vec<Lease> {
        self.held.remove(&place);
        self.out
            .extract_if(|_, granted| granted.holder == place)
            .map(|(_, granted)| granted.lease)
            .collect()
    }
}

impl Lease {
    pub fn answer(self, exchange: Exchange) {
        let _ = self.answer.send(exchange);
    }

    /// For one whose node was lost. It fails if it may not be sent again.
    pub fn unless_unsafe(self, repeat_writes: bool) -> Option<Self> {
        if self.request.is_safe() || repeat_writes {
            return Some(self);
        }
        let why = "its node was lost, and it may have changed data, so it was not sent again";
        let exchange = unanswered(Arc::clone(&self.request), Fault::new(FaultKind::Closed, why));
        self.answer(exchange);
        None
    }
}

pub fn pairs_of(headers: &Headers) -> Vec<(String, String)> {
    headers.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// Without any that would not stay one header.
pub fn headers_of(pairs: &[(String, String)]) -> Headers {
    let mut headers = Headers::default();
    pairs.iter().for_each(|(name, value)| drop(headers.push(name, value)));
    headers
}
