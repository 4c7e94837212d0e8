//! Runs of a project's own files, with its variables and secrets; and smoke tests, which are judged against its history.

use std::collections::BTreeSet;

use throng_model::InterfaceCases;
use throng_model::Replay;
use throng_model::syntax::{self, Reference, sibling};
use throng_model::{Control, Diagnostic, Event, RunProblem, Source, Stop};
use throng_session::{CaseHistory, History};
use throng_sources::logs::Search;

use super::{catalog, files, imports, values};
use crate::accounts::Project;
use crate::runs::{Recipe, RunKind, Stage};
use crate::web::aside;
use crate::{Answer, Hub, Problem};

/// What the judge of a smoke test needs besides the replies.
pub struct Smoking {
    shelves: Vec<InterfaceCases>,
    pub cases: Vec<String>,
    accept: bool,
}

/// Gives the recipe the project's files and values, if it asks for them.
pub async fn complete(hub: &Hub, project: &str, recipe: &mut Recipe) -> Answer<Option<Smoking>> {
    let is_smoke = recipe.command == RunKind::Smoke;
    if recipe.paths.is_empty() && !is_smoke && !recipe.use_project {
        return Ok(None);
    }
    let [mut variables, mut secrets] = values::all(hub, project).await?;
    variables.retain(|name, _| name != "base" || recipe.url.is_none());
    variables.append(&mut recipe.variables);
    secrets.append(&mut recipe.secrets);
    (recipe.variables, recipe.secrets) = (variables, secrets);
    let mut catalog = catalog::of(hub, project).await?;
    let is_named = |path: &str| {
        recipe.paths.iter().any(|named| {
            path == named || path.starts_with(&format!("{}/", named.trim_end_matches('/')))
        })
    };
    catalog.retain(|book| {
        is_named(&book.source.name) || (is_smoke && recipe.paths.is_empty() && book.is_registered)
    });
    if catalog.is_empty() && recipe.files.is_empty() {
        return Err(
            Problem::invalid("the project has no such cases or flows").help("import some first")
        );
    }
    recipe
        .files
        .extend(catalog.iter().map(|book| (book.source.name.clone(), book.source.text.clone())));
    add_named_files(hub, project, recipe).await?;
    recipe.name = recipe.name.take().or(is_smoke.then(|| {
        if recipe.paths.is_empty() { "all cases".into() } else { recipe.paths.join(" ") }
    }));
    let active = |book: &std::sync::Arc<catalog::Book>| {
        let cases = (0..book.spans.len())
            .filter(|case| book.known(*case).is_none_or(|known| !known.is_retired));
        cases.map(|case| book.shelf.cases[case].case.clone()).collect::<Vec<_>>()
    };
    let shelves = catalog.iter().map(|book| book.shelf.clone());
    let cases = catalog.iter().flat_map(active);
    Ok(is_smoke.then(|| Smoking {
        shelves: shelves.collect(),
        cases: cases.collect(),
        accept: recipe.accept,
    }))
}

/// Data, bodies and included scenarios.
async fn add_named_files(hub: &Hub, project: &str, recipe: &mut Recipe) -> Answer<()> {
    let mut read = BTreeSet::new();
    let may_name = |text: &str| {
        ["file,", "throng: include", "throng: data", "throng: spec", "each row of"]
            .iter()
            .any(|word| text.contains(word))
    };
    while let Some((name, text)) = recipe.files.iter().find(|(name, text)| {
        name.ends_with(".hurl") && read.insert((*name).clone()) && may_name(text)
    }) {
        let script = syntax::parse(&Source { name: name.clone(), text: text.clone() })?;
        let named: Vec<_> = script
            .references()
            .iter()
            .filter_map(Reference::path)
            .map(|path| sibling(name, path))
            .collect();
        for path in named {
            if let Some(text) =
                files::read(hub, project, &path, None).await?.and_then(|file| file.text)
            {
                recipe.files.entry(path).or_insert(text);
            }
        }
    }
    Ok(())
}

/// Reads what is new on a search server, under the project's allow-list.
pub async fn harvest_first(hub: &Hub, project: &Project, by: &str, url: &str) -> Answer<()> {
    let [_, secrets] = values::all(hub, &project.name).await?;
    let mut delivery = throng_model::Delivery::default();
    std::sync::Arc::make_mut(&mut delivery.route).allow = Some(project.allow.clone().into());
    let server = throng_session::SearchServer::new(
        url,
        secrets.get("search_authorization").cloned(),
        delivery,
    )?;
    let application =
        server.url.rsplit('/').next().unwrap_or_default().trim_end_matches(['*', '-']).to_owned();
    let read =
        imports::harvest(hub, &project.name, by, application, move |reader, positions, _| {
            let call = |method, url: &str, body: &serde_json::Value| server.call(method, url, body);
            reader.read_search(
                &Search { url: &server.url, query: None, time_field: "@timestamp", call: &call },
                positions,
            )
        });
    read.await.map(drop)
}

pub async fn judge(
    stage: &mut Stage,
    smoking: Smoking,
    replays: Vec<Replay>,
) -> Result<(), Diagnostic> {
    let hub = stage.hub.clone();
    let project = stage.project.name.clone();
    let cut_short = stage.run.problems.iter().find(|problem| problem.incomplete).cloned();
    let is_stopped = stage.stop != Stop::No;
    let location = hub.settings.store.clone();
    let id = catalog::library_id(&project);
    let link = format!("{}/p/{project}/cases?words=", hub.url);
    let events = aside(move || {
        let store = History::new(Some(location));
        let (control, events) = Control::new();
        let Smoking { shelves, accept, .. } = smoking;
        let mut history = CaseHistory::load(&store, &id, None, Default::default(), &shelves)?;
        control.request_stop(if is_stopped { Stop::Soon } else { Stop::No });
        let replays = history.follow(
            &shelves,
            (accept, &|case| format!("{link}{}", crate::web::encoded(case))),
            &control,
            |control| {
                cut_short
                    .into_iter()
                    .for_each(|problem: RunProblem| control.emit(Event::Problem(problem)));
                control.emit(Event::Replayed(replays));
                Ok(())
            },
        )?;
        super::last_failure::to_keep(replays, &history.memories)
            .for_each(|event| control.emit(event));
        drop(control);
        history.save(&store, &shelves).map(|()| events.into_iter().collect::<Vec<_>>())
    });
    events.await??.into_iter().for_each(|event| stage.emit(event));
    // So that the next search need not wait for it.
    catalog::of(&hub, &project).await?;
    Ok(())
}
