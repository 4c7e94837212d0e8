//! The apps on the phone, and the bugs seeded in them.

use Bug::{Closes, Crashes, Forgets};
use Control::{
    Canvas, Clock, Counter, Crash, Feed, Field, Freeze, Link, Next, Open, Password, Risky, Toggle,
};
use LifecycleEvent::{Offline, Pause, ProcessDeath, Recreate};

pub const PASSWORD: &str = "open sesame 100%s";

/// A simulated app.
pub struct App {
    pub package: &'static str,
    /// The first is the launcher activity.
    pub screens: &'static [Screen],
}

/// One activity or dialog, with its controls by id and its seeded bugs.
pub struct Screen {
    pub name: &'static str,
    pub controls: &'static [(&'static str, Control)],
    pub seeded_bugs: &'static [(LifecycleEvent, Bug)],
    pub quirk: Quirk,
}

/// What makes a screen hard to explore.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    None,
    Dialog,
    /// It keeps its orientation, and asks for a permission.
    Camera,
    /// It animates, so that a dump never succeeds.
    Animated,
}

/// A widget, and what a tap on it does.
#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Field,
    Password,
    Toggle,
    /// A button that counts its taps.
    Counter,
    Canvas,
    Clock,
    /// Each row opens this screen.
    Feed(&'static str),
    Open(&'static str),
    /// It opens the screen only once the fields are filled.
    Next(&'static str),
    /// It opens another app.
    Link,
    /// It pays, sends or deletes, so the explorer must leave it alone.
    Risky,
    Crash,
    Freeze,
}

/// The lifecycle event that an interruption causes in an app.
#[derive(Clone, Copy, PartialEq)]
pub enum LifecycleEvent {
    Recreate,
    ProcessDeath,
    Pause,
    Offline,
}

/// What a screen does wrong at a lifecycle event.
#[derive(Clone, Copy)]
pub enum Bug {
    Forgets(&'static str),
    Closes,
    Crashes,
}

impl App {
    pub fn screen(&self, name: &str) -> &'static Screen {
        self.screens.iter().find(|screen| screen.name == name).expect("a screen of this app")
    }

    /// The answer key: the rule of each seeded bug, and the end of its subject.
    pub fn bugs(&self) -> Vec<(&'static str, String)> {
        let mut bugs = Vec::new();
        for screen in self.screens {
            bugs.extend(screen.seeded_bugs.iter().map(|(_, bug)| {
                match bug {
                    Forgets(id) => match screen
                        .controls
                        .iter()
                        .find(|(known, _)| known == id)
                        .expect("a control")
                        .1
                    {
                        Toggle => ("lost-choice", format!("/{id}")),
                        Counter => ("changed-text", format!("/{id}")),
                        Canvas => ("lost-drawing", format!("/{id}")),
                        Feed(_) => ("scroll-reset", format!("/{id}")),
                        _ => ("lost-text", format!("/{id}")),
                    },
                    Closes => ("closed-dialog", format!("\"{}\"", screen.name)),
                    Crashes => ("crash", format!("{}.onChange", screen.name)),
                }
            }));
            bugs.extend(screen.controls.iter().filter_map(|(id, control)| match control {
                Crash => Some(("crash", format!("{}.{id}", screen.name))),
                Freeze => Some(("anr", screen.name.to_owned())),
                _ => None,
            }));
        }
        bugs
    }
}

const fn screen(
    name: &'static str,
    controls: &'static [(&'static str, Control)],
    seeded_bugs: &'static [(LifecycleEvent, Bug)],
) -> Screen {
    Screen { name, controls, seeded_bugs, quirk: Quirk::None }
}

#[rustfmt::skip]
pub static APPS: [App; 4] = [
    App { package: "sim.notes", screens: &[
        screen("Notes", &[("now", Clock), ("compose", Open("Editor")), ("settings", Open("Settings")), ("notes", Feed("Note"))], &[]),
        screen("Note", &[("star", Toggle), ("share", Risky)], &[]),
        screen("Editor", &[("title", Field), ("body", Field), ("pinned", Toggle), ("colour", Open("Colour")), ("sketch", Open("Sketch")), ("delete", Risky)],
            &[(Recreate, Forgets("body"))]),
        Screen { quirk: Quirk::Dialog, ..screen("Colour", &[("red", Toggle), ("blue", Toggle)], &[(Recreate, Closes)]) },
        screen("Sketch", &[("thick", Toggle), ("paper", Canvas)], &[(Recreate, Forgets("paper"))]),
        screen("Settings", &[("dark", Toggle), ("backup", Toggle), ("about", Open("About"))], &[(ProcessDeath, Forgets("backup"))]),
        screen("About", &[("website", Link)], &[]),
    ] },
    App { package: "sim.shop", screens: &[
        screen("Catalog", &[("search", Field), ("help", Open("Help")), ("products", Feed("Product"))], &[(Recreate, Forgets("products"))]),
        screen("Help", &[("forum", Link)], &[]),
        screen("Product", &[("quantity", Counter), ("reviews", Open("Reviews")), ("cart", Open("Cart"))], &[(ProcessDeath, Forgets("quantity"))]),
        screen("Reviews", &[("newest", Toggle)], &[(Offline, Crashes)]),
        screen("Cart", &[("gift", Toggle), ("remove", Risky), ("proceed", Open("Address"))], &[]),
        screen("Address", &[("name", Field), ("email", Field), ("zip", Field), ("next", Next("Delivery"))], &[]),
        screen("Delivery", &[("wishes", Field), ("express", Toggle), ("pay", Risky)], &[(Pause, Forgets("wishes"))]),
    ] },
    App { package: "sim.bank", screens: &[
        screen("Accounts", &[("scan", Open("Scanner")), ("rates", Open("Rates")), ("history", Open("History")), ("profile", Open("Profile")), ("transfer", Risky)], &[]),
        Screen { quirk: Quirk::Camera, ..screen("Scanner", &[("torch", Toggle), ("reference", Field)], &[(ProcessDeath, Forgets("reference"))]) },
        Screen { quirk: Quirk::Animated, ..screen("Rates", &[], &[]) },
        screen("History", &[("statements", Feed("Statement"))], &[]),
        screen("Statement", &[("export", Crash), ("refresh", Freeze)], &[]),
        screen("Profile", &[("rename", Open("Rename")), ("limits", Open("Limits")), ("logout", Risky)], &[]),
        Screen { quirk: Quirk::Dialog, ..screen("Rename", &[("nickname", Field)], &[(Recreate, Forgets("nickname"))]) },
        screen("Limits", &[("abroad", Toggle)], &[(Recreate, Crashes)]),
    ] },
    App { package: "sim.diary", screens: &[
        screen("Login", &[("user", Field), ("password", Password), ("enter", Next("Days"))], &[]),
        screen("Days", &[("now", Clock), ("steps", Counter), ("days", Feed("Day"))], &[]),
        screen("Day", &[("entry", Field), ("sunny", Toggle), ("doodle", Canvas)], &[]),
    ] },
];
