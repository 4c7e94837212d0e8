//! Counts, throughput and percentiles against the server's own log.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use throng_model::{Arrival, Load, Outline, Run};

use super::journey::Journey;
use super::server::{Behaviour, Fault, Served, Server};
use super::{at_rate, seconds, steady};

const CAPACITY: f64 = 50.0;
const DURATION: Duration = Duration::from_secs(10);

fn run(outline: &Outline, behaviour: Behaviour, timeout: Duration) -> (Run, Vec<Served>) {
    let server = Rc::new(RefCell::new(Server::new(behaviour, 1)));
    let run = Journey { timeout, ..Journey::default() }.run(outline, &server);
    let log = server.borrow().log.clone();
    (run, log)
}

fn queueing() -> Behaviour {
    let latency = seconds(0.02);
    Behaviour { latency, noise: 0.5, capacity: Some(CAPACITY), ..Behaviour::default() }
}

fn throughput(run: &Run) -> f64 {
    run.per_second(run.tally.total().requests)
}

fn assert_near(found: f64, truth: f64, tolerance: f64, what: &str) {
    assert!((found / truth - 1.0).abs() <= tolerance, "{what}: {found} for {truth}");
}

#[test]
fn throughput_is_the_servers_own_at_half_to_four_times_its_capacity() {
    for times in [0.5, 0.9, 1.0, 1.1, 1.5, 2.0, 3.0, 4.0] {
        for arrival in [Arrival::Even, Arrival::Poisson] {
            for warm_up in [Duration::ZERO, seconds(3.0)] {
                let end = warm_up + DURATION;
                let mut outline = steady(at_rate(arrival), CAPACITY * times, end, &[]);
                outline.pace.warm_up = warm_up;
                let (run, log) = run(&outline, queueing(), seconds(20.0));
                let served = log.iter().filter(|it| (warm_up..end).contains(&it.answered)).count();
                let truth = served as f64 / DURATION.as_secs_f64();
                assert_near(throughput(&run), truth, 0.02, &outline.pace.to_string());
            }
        }
    }
}

#[test]
fn each_second_of_the_timeline_has_the_replies_of_that_second() {
    let outline = steady(at_rate(Arrival::Even), CAPACITY * 2.0, DURATION, &[]);
    let (run, log) = run(&outline, queueing(), seconds(30.0));
    assert_near(run.elapsed.as_secs_f64(), 20.0, 0.03, "the elapsed time");
    for point in run.timeline.points() {
        let served = log.iter().filter(|it| (point.start..=point.end()).contains(&it.answered));
        assert!(point.requests.abs_diff(served.count() as u64) <= 1, "{point:?}");
    }
}

#[test]
fn neither_a_slow_but_healthy_server_nor_a_straggler_lowers_the_throughput() {
    let slow = Behaviour { latency: seconds(2.0), ..Behaviour::default() };
    let fault = Fault::LostRequests { one_in: 999 };
    let straggling = Behaviour { latency: seconds(0.01), fault, ..Behaviour::default() };
    for behaviour in [slow.clone(), straggling] {
        let outline = steady(at_rate(Arrival::Even), 60.0, DURATION, &[]);
        assert_near(
            throughput(&run(&outline, behaviour, seconds(30.0)).0),
            60.0,
            0.02,
            "at a rate",
        );
    }
    let outline = steady(Load::Users, 10.0, seconds(9.0), &[]);
    assert_near(throughput(&run(&outline, slow, seconds(30.0)).0), 5.0, 0.02, "fixed users");
}

#[test]
fn counts_and_percentiles_are_those_of_the_servers_log() {
    let timeout = seconds(3.0);
    let faults = [
        Fault::None,
        Fault::Creep(0.3),
        Fault::Errors { one_in: 7 },
        Fault::LostRequests { one_in: 30 },
        Fault::Freeze(seconds(4.0)..seconds(6.0)),
    ];
    for fault in faults {
        for (load, level) in [(Load::Users, 5.0), (at_rate(Arrival::Poisson), 40.0)] {
            let behaviour = Behaviour { fault: fault.clone(), ..queueing() };
            let (run, log) = run(&steady(load, level, DURATION, &[]), behaviour, timeout);
            let total = run.tally.total();
            let failed = log.iter().filter(|it| it.status != 200).count();
            assert_eq!((total.requests, total.failed), (log.len() as u64, failed as u64));
            let mut times: Vec<_> =
                log.iter().map(|it| (it.answered - it.arrived).min(timeout)).collect();
            times.sort_unstable();
            for percent in [50, 95, 99] {
                let truth = times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64();
                let found = total.latency.percentile(percent as f64).as_secs_f64();
                assert_near(found, truth, 0.003, &format!("p{percent} with {fault:?}"));
            }
        }
    }
}
