//! The same tests for both databases: SQLite, or the PostgreSQL that `TEST_POSTGRES_URL` names.

#[path = "store/hub.rs"]
mod hub;

use std::time::Duration;

use jiff::Timestamp;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use throng_model::{Command, Ending, Event, Outline, Run, Verdict, Window};
use throng_store::{CompressedRun, Error, Filter, Location, Store};

struct Scratch {
    location: Location,
    url: String,
    _folder: TempDir,
}

async fn sql(url: &str, statement: String) {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await.unwrap();
}

async fn scratch() -> Scratch {
    let folder = TempDir::new().unwrap();
    let url = match std::env::var("TEST_POSTGRES_URL") {
        Ok(server) => {
            let name = format!("test_{}", Outline::new(Command::Run, "").id);
            sql(&format!("{server}/postgres"), format!("CREATE DATABASE {name}")).await;
            let strict =
                format!("ALTER DATABASE {name} SET default_transaction_isolation = 'serializable'");
            sql(&format!("{server}/postgres"), strict).await;
            format!("{server}/{name}")
        }
        Err(_) => format!("sqlite://{}/a b#c/runs.db", folder.path().display()),
    };
    Scratch { location: url.parse().unwrap(), url: url.replace('#', "%23"), _folder: folder }
}

fn block_on<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

fn run(test: &str, second: i64, verdict: Option<Verdict>) -> Run {
    let mut run = Run::new(Outline::new(Command::Load, test));
    run.outline.started_at = Timestamp::from_second(second).unwrap();
    run.outline.seed = u64::MAX;
    let mut window = Window { length: Duration::from_secs(1), ..Window::default() };
    let step = window.tally.steps.entry("GET /é".into()).or_default();
    step.requests = 1;
    step.latency.record(Duration::from_millis(7));
    run.accept(Event::Window(window));
    run.ending = verdict.map(|verdict| Ending { verdict, findings: Vec::new(), comparison: None });
    run
}

async fn save(store: &Store, run: &Run) -> String {
    store.save(CompressedRun::of(run).unwrap(), "").await.unwrap();
    run.outline.id.clone()
}

async fn ids(store: &Store, filter: Filter) -> Vec<String> {
    store.list(&filter, 100).await.unwrap().into_iter().map(|entry| entry.outline.id).collect()
}

#[test]
fn a_run_that_is_dated_in_the_future_comes_before_the_runs_that_are_stored_after_it() {
    block_on(async {
        let scratch = scratch().await;
        let store = Store::open(&scratch.location).await.unwrap();
        let next_year = Timestamp::now().as_second() + 365 * 86_400;
        let misdated = save(&store, &run("shop", next_year, None)).await;
        let after = save(&store, &Run::new(Outline::new(Command::Load, "shop"))).await;
        assert_eq!(ids(&store, Filter::default()).await, [after, misdated]);
        let listed = store.list(&Filter::default(), 9).await.unwrap();
        assert!(listed[1].outline.started_at < listed[0].outline.started_at);
    });
}

#[test]
fn runs_are_listed_by_their_schedule() {
    block_on(async {
        let scratch = scratch().await;
        let store = Store::open(&scratch.location).await.unwrap();
        let mut saved = Vec::new();
        for by in ["ann", "schedule night", "schedule nightly \"é\""] {
            let mut run = run("shop", 1, None);
            run.outline.labels.insert(Outline::BY.into(), by.into());
            saved.push(save(&store, &run).await);
        }
        for (schedule, id) in ["", "night", "nightly \"é\""].into_iter().zip(saved) {
            let filter = Filter { schedule: Some(schedule.into()), ..Filter::default() };
            assert_eq!(ids(&store, filter).await, [id]);
        }
    });
}

#[test]
fn updates_of_a_case_history_from_many_connections_take_turns() {
    let scratch = block_on(scratch());
    let count_ten = || {
        block_on(async {
            let store = Store::open(&scratch.location).await.unwrap();
            for _ in 0..10 {
                let add_one = |json: &str| Ok((json.parse().unwrap_or(0) + 1).to_string());
                store.update_case_history_part("library", "", add_one).await.unwrap();
            }
            store.case_history_part("library", "").await.unwrap().unwrap()
        })
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(count_ten))));
    assert_eq!(count_ten(), "50");
}

#[test]
fn a_run_is_incomplete_until_its_last_state_replaces_it() {
    block_on(async {
        let scratch = scratch().await;
        let store = Store::open(&scratch.location).await.unwrap();
        let mut run = run("shop", 1, None);
        let id = save(&store, &run).await;
        assert_eq!(
            store.list(&Filter::default(), 9).await.unwrap()[0].verdict,
            Verdict::Incomplete
        );
        store.pin(&id, true).await.unwrap();
        run.ending =
            Some(Ending { verdict: Verdict::Passed, findings: Vec::new(), comparison: None });
        save(&store, &run).await;
        let [entry] = &store.list(&Filter::default(), 9).await.unwrap()[..] else {
            panic!("one run")
        };
        assert_eq!(
            (entry.verdict, entry.pinned, entry.p50),
            (Verdict::Passed, true, Duration::from_millis(7))
        );
        assert_eq!(
            (store.load_brief(&id).await.unwrap(), store.load(&id).await.unwrap()),
            (run.brief(), run)
        );
    });
}

#[test]
fn a_filter_takes_its_text_literally() {
    block_on(async {
        let scratch = scratch().await;
        let store = Store::open(&scratch.location).await.unwrap();
        let mut staged = run("100% o'clock", 2, Some(Verdict::Failed));
        staged.outline.environment = Some("staging".into());
        staged.outline.labels.insert("build".into(), "12".into());
        let plain = run("shop", 1, Some(Verdict::Passed));
        let old = vec![save(&store, &plain).await];
        let new = vec![save(&store, &staged).await];
        let any = Filter::default;
        assert_eq!(ids(&store, any()).await, [&new[..], &old[..]].concat());
        assert_eq!(ids(&store, Filter::like(&plain.outline, "")).await, old);
        assert_eq!(ids(&store, Filter { verdict: Some(Verdict::Passed), ..any() }).await, old);
        assert_eq!(
            ids(&store, Filter { before: Some(staged.outline.started_at), ..any() }).await,
            old
        );
        assert_eq!(ids(&store, Filter { test_part: Some("%".into()), ..any() }).await, new);
        assert_eq!(
            ids(&store, Filter { label: Some(("build".into(), "12".into())), ..any() }).await,
            new
        );
        assert_eq!(ids(&store, Filter { id_start: Some(new[0][..8].into()), ..any() }).await, new);
        assert!(
            ids(&store, Filter { label: Some(("build".into(), "1".into())), ..any() })
                .await
                .is_empty()
        );
        assert!(ids(&store, Filter::like(&plain.outline, "another project")).await.is_empty());
    });
}

#[test]
fn pruning_spares_the_pinned_and_the_newest_of_each_test() {
    block_on(async {
        let scratch = scratch().await;
        let store = Store::open(&scratch.location).await.unwrap();
        let mut all = Vec::new();
        for (test, second) in [("rare", 1), ("shop", 2), ("shop", 3), ("shop", 4), ("shop", 5)] {
            all.push(save(&store, &run(test, second, Some(Verdict::Passed))).await);
        }
        store.pin(&all[1], true).await.unwrap();
        let stale = store.stale(1, Timestamp::from_second(4).unwrap()).await.unwrap();
        assert_eq!(stale, all[2..3]);
        store.delete(&stale).await.unwrap();
        assert_eq!(ids(&store, Filter::default()).await.len(), 4);
        assert!(store.load(&all[2]).await.is_err());
    });
}

#[test]
fn parallel_runs_create_and_share_one_store() {
    let scratch = block_on(scratch());
    let open = || Store::open(&scratch.location);
    std::thread::scope(|scope| {
        for second in 0..12 {
            scope.spawn(move || {
                block_on(async { save(&open().await.unwrap(), &run("shop", second, None)).await })
            });
        }
    });
    assert_eq!(block_on(async { ids(&open().await.unwrap(), Filter::default()).await }).len(), 12);
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    block_on(async {
        let scratch = scratch().await;
        Store::open(&scratch.location).await.unwrap();
        sql(&scratch.url, "UPDATE throng_format SET version = 99".into()).await;
        let bytes = || scratch.location.file().map(|file| std::fs::read(file).unwrap());
        let before = bytes();
        for _ in 0..2 {
            assert!(matches!(Store::open(&scratch.location).await, Err(Error::Newer(99))));
        }
        assert!(bytes() == before);
    });
}
