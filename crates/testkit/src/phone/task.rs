//! A running app: its stack of screens, and what the user has put into them.

use std::collections::HashMap;

use super::apps::{App, Bug, Control, LifecycleEvent, PASSWORD, Screen};

/// An app's back stack and process.
pub struct Task {
    pub app: &'static App,
    pub stack: Vec<OpenScreen>,
    /// `None` while the process is dead and its state is saved.
    pub pid: Option<u32>,
}

/// A screen on the back stack, with its user's input.
pub struct OpenScreen {
    pub screen: &'static Screen,
    pub texts: HashMap<&'static str, String>,
    /// Taps, strokes or rows scrolled.
    pub counts: HashMap<&'static str, i32>,
    pub focus: Option<&'static str>,
}

impl OpenScreen {
    pub fn text(&self, id: &str) -> &str {
        self.texts.get(id).map_or("", String::as_str)
    }

    pub fn count(&self, id: &str) -> i32 {
        self.counts.get(id).copied().unwrap_or(0)
    }

    pub fn is_filled(&self) -> bool {
        self.screen.controls.iter().all(|(id, control)| match control {
            Control::Field if *id == "email" => self.text(id).contains('@'),
            Control::Field => !self.text(id).is_empty(),
            Control::Password => self.text(id) == PASSWORD,
            _ => true,
        })
    }
}

impl Task {
    pub fn open(&mut self, screen: &'static Screen) {
        self.stack.push(OpenScreen {
            screen,
            texts: HashMap::new(),
            counts: HashMap::new(),
            focus: None,
        });
    }

    pub fn top(&self) -> &OpenScreen {
        self.stack.last().expect("a task has a screen")
    }

    pub fn top_mut(&mut self) -> &mut OpenScreen {
        self.stack.last_mut().expect("a task has a screen")
    }

    /// Triggers the top screen's bugs for this event. Returns false if the app crashes.
    pub fn survives(&mut self, event: LifecycleEvent) -> bool {
        for (_, bug) in self.top().screen.seeded_bugs.iter().filter(|(cause, _)| *cause == event) {
            match bug {
                Bug::Forgets(id) => {
                    self.top_mut().texts.remove(id);
                    self.top_mut().counts.remove(id);
                }
                Bug::Closes => drop(self.stack.pop()),
                Bug::Crashes => return false,
            }
        }
        true
    }
}
