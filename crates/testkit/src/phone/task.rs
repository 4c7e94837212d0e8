//! A running app: its stack of screens, and what the user has put into them.

use std::collections::HashMap;

use super::apps::{App, Control, Flaw, PASSWORD, Screen, Upset};

pub struct Task {
    pub app: &'static App,
    pub stack: Vec<Frame>,
    /// `None` while the process is dead and its state is saved.
    pub pid: Option<u32>,
}

pub struct Frame {
    pub screen: &'static Screen,
    pub texts: HashMap<&'static str, String>,
    /// Taps, strokes or rows scrolled.
    pub counts: HashMap<&'static str, i32>,
    pub focus: Option<&'static str>,
}

impl Frame {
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
        self.stack.push(Frame {
            screen,
            texts: HashMap::new(),
            counts: HashMap::new(),
            focus: None,
        });
    }

    pub fn top(&self) -> &Frame {
        self.stack.last().expect("a task has a screen")
    }

    pub fn top_mut(&mut self) -> &mut Frame {
        self.stack.last_mut().expect("a task has a screen")
    }

    /// Whether the app survives it.
    pub fn suffer(&mut self, upset: Upset) -> bool {
        for (_, flaw) in self.top().screen.flaws.iter().filter(|(cause, _)| *cause == upset) {
            match flaw {
                Flaw::Forgets(id) => {
                    drop((self.top_mut().texts.remove(id), self.top_mut().counts.remove(id)))
                }
                Flaw::Closes => drop(self.stack.pop()),
                Flaw::Crashes => return false,
            }
        }
        true
    }
}
