//! The phone's shell.

use super::apps::{APPS, LifecycleEvent, Quirk};
use super::device::{Device, Foreground};
use super::display;

const DENSITY: u32 = 160;

/// Splits a line into words, as a shell does. `None` if it has syntax that should have been quoted.
fn words(line: &str) -> Option<Vec<String>> {
    let mut words = vec![String::new()];
    let mut is_quoted = false;
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\'' => is_quoted = !is_quoted,
            '\\' if !is_quoted => words.last_mut()?.push(letters.next()?),
            ' ' if !is_quoted => words.push(String::new()),
            ';' | '&' | '|' | '$' | '`' | '<' | '>' | '(' | ')' | '"' | '*' if !is_quoted => {
                return None;
            }
            _ => words.last_mut()?.push(letter),
        }
    }
    Some(words)
}

/// How many bytes of input follow the command.
pub fn input_size(line: &str) -> usize {
    let size = line
        .split_once(" -S ")
        .filter(|_| line.contains("install"))
        .and_then(|(_, size)| size.trim().parse().ok());
    size.unwrap_or(0)
}

impl Device {
    pub(super) fn run(&mut self, line: &str, input: &[u8]) -> Vec<u8> {
        let Some(words) = words(line) else { return b"/system/bin/sh: syntax error\n".into() };
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        self.milliseconds += 30;
        match words[..] {
            ["screencap", "-p"] => {
                [b"[Warning] Multiple displays were found\n".into(), display::screenshot(self)]
                    .concat()
            }
            ["cmd", "package", "install", ..] if input.starts_with(b"PK") => {
                self.installed.push(input.len());
                b"Success\n".into()
            }
            ["cmd", "package", "install", ..] => b"Failure [INSTALL_PARSE_FAILED_NOT_APK]\n".into(),
            _ => self
                .run_query(&words)
                .or_else(|| self.run_action(&words).map(|()| String::new()))
                .unwrap_or_else(|| format!("Unknown command: {line}\n"))
                .into(),
        }
    }

    /// Runs a command that prints something. `None` if it is not such a command.
    fn run_query(&mut self, words: &[&str]) -> Option<String> {
        let is_online = self.settings.table["wifi_on"] == "1";
        Some(match *words {
            ["getprop", "ro.build.version.sdk"] => format!("{}\n", self.sdk),
            ["date", _] => format!("{}.000\n", &self.timestamp()[..14]),
            ["cmd", "package", "resolve-activity", "--brief", package] => {
                match APPS.iter().find(|app| app.package == package) {
                    Some(app) => {
                        format!(
                            "priority=0 preferredOrder=0 match=0x108000\n{package}/.{}\n",
                            app.screens[0].name
                        )
                    }
                    None => "No activity found\n".into(),
                }
            }
            ["settings", "get", _, name] => {
                format!("{}\n", self.settings.table.get(name).map_or("null", String::as_str))
            }
            ["wm", "density"] => {
                let chosen =
                    self.settings.density.map(|density| format!("Override density: {density}\n"));
                format!("Physical density: {DENSITY}\n{}", chosen.unwrap_or_default())
            }
            ["dumpsys", "window", part]
                if part == if self.sdk >= 29 { "displays" } else { "windows" } =>
            {
                self.windows()
            }
            ["dumpsys", "window", _] => {
                format!("  mAwake={} mScreenOnFully={0}\n  secure=false\n", self.settings.is_awake)
            }
            ["dumpsys", "input_method"] => {
                format!("  mShowRequested=false mInputShown={}\n", self.has_keyboard)
            }
            ["dumpsys", "connectivity"] => {
                format!("Active default network: {}\n", if is_online { "100" } else { "none" })
            }
            ["pidof", _] => self
                .task
                .as_ref()
                .and_then(|task| task.pid)
                .map(|pid| format!("{pid}\n"))
                .unwrap_or_default(),
            ["logcat", "-d", "-v", "threadtime", "-T", since, ..] => {
                self.log[self.log.partition_point(|line| line.as_str() < since)..].concat()
            }
            ["uiautomator", "dump", "/dev/tty"] => self.dump(),
            ["am", "start", .., "-n", component] => match self.launch(component.split('/').next()?)
            {
                true => "Status: ok\n".into(),
                false => format!("Error: Activity class {{{component}}} does not exist.\n"),
            },
            ["input", "text", text] if !text.is_ascii() => {
                "java.lang.NullPointerException\n".into()
            }
            _ => return None,
        })
    }

    fn dump(&mut self) -> String {
        // On exit, uiautomator restores the rotation that it found, which cancels a pending one.
        self.pending_rotation = None;
        let is_animated = self.quirk() == Quirk::Animated;
        self.pass_time(if is_animated { 11_000 } else { 1000 });
        if is_animated {
            "ERROR: could not get idle state.\n".into()
        } else if std::mem::take(&mut self.next_dump_fails) {
            "ERROR: null root node returned by UiTestAutomationBridge.\n".into()
        } else {
            display::dump(self) + "UI hierchary dumped to: /dev/tty\n"
        }
    }

    fn windows(&mut self) -> String {
        let own = self.task.as_ref().map(|task| {
            let activity = task
                .stack
                .iter()
                .rfind(|open_screen| open_screen.screen.quirk != Quirk::Dialog)
                .unwrap_or(task.top());
            (task.app.package, activity.screen.name)
        });
        let (package, class) = match (self.foreground, own) {
            (Foreground::App | Foreground::NotResponding, Some(own)) => own,
            (Foreground::Permission, _) => {
                ("com.android.permissioncontroller", "GrantPermissionsActivity")
            }
            (Foreground::OtherApp, _) => ("com.android.settings", "Settings"),
            _ => ("com.android.launcher3", "Launcher"),
        };
        let window = match self.foreground {
            _ if std::mem::take(&mut self.next_focus_is_null) => "null".into(),
            _ if !self.settings.is_awake => "Window{5c1 u0 NotificationShade}".into(),
            Foreground::NotResponding => {
                format!("Window{{5c2 u0 Application Not Responding: {package}}}")
            }
            _ => format!("Window{{5c3 u0 {package}/{package}.{class}}}"),
        };
        let record = format!("ActivityRecord{{7e1 u0 {package}/.{class} t8}}");
        let record = if self.sdk < 30 {
            format!("AppWindowToken{{9a token=Token{{9b {record}}}}}")
        } else {
            record
        };
        format!("  mCurrentFocus={window}\n  mFocusedApp={record}\n  mRotation={}\n", self.rotation)
    }

    /// Runs a command that prints nothing. `None` if it is not such a command.
    fn run_action(&mut self, words: &[&str]) -> Option<()> {
        let point = |x: &str, y: &str| x.parse().ok().zip(y.parse().ok());
        let rotate = match self.sdk {
            ..29 => "",
            29 | 30 => "set-user-rotation",
            _ => "user-rotation",
        };
        match *words {
            ["sleep", seconds] => self.pass_time((seconds.parse::<f64>().ok()? * 1000.0) as u64),
            ["input", "tap", x, y] => self.tap(point(x, y)?),
            ["input", "swipe", x, y, to_x, to_y, _] => self.swipe(point(x, y)?, point(to_x, to_y)?),
            ["input", "text", text] => self.edit(|field| field.push_str(&text.replace("%s", " "))),
            ["input", "keyevent", ref codes @ ..] => codes.iter().for_each(|code| self.press(code)),
            ["am", "start", .., "android.settings.SETTINGS", _, _] => {
                self.leave_for(Foreground::OtherApp)
            }
            ["am", "force-stop", _] | ["pm", "clear", _] => {
                self.task = None;
                self.foreground = Foreground::Launcher;
            }
            // Only a process in the background dies.
            ["am", "kill", _] => self
                .task
                .iter_mut()
                .filter(|_| self.foreground == Foreground::Launcher)
                .for_each(|task| task.pid = None),
            ["settings", "put", _, name, value] => {
                self.settings.table.insert(name.into(), value.into());
                // From API level 29, this setting alone does not rotate the display.
                if name == "user_rotation" && rotate.is_empty() {
                    self.pending_rotation = value.parse().ok();
                }
            }
            ["settings", "delete", _, name] => drop(self.settings.table.remove(name)),
            ["wm", command, "lock", turns] if command == rotate => {
                self.pending_rotation = turns.parse().ok()
            }
            ["wm", command, "free"] if command == rotate => {}
            ["wm", "dismiss-keyguard"] => {}
            ["wm", "density", density] => {
                if std::mem::replace(&mut self.settings.density, density.parse().ok())
                    != self.settings.density
                {
                    self.handle_event(LifecycleEvent::Recreate);
                }
            }
            ["svc", radio, switch] => {
                let name = if radio == "wifi" { "wifi_on" } else { "mobile_data" };
                self.settings.table.insert(name.into(), u8::from(switch == "enable").to_string());
                if switch == "disable" {
                    self.handle_event(LifecycleEvent::Offline);
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn press(&mut self, code: &str) {
        match code {
            "3" => self.leave_for(Foreground::Launcher),
            "4" => self.back(),
            "67" => self.edit(|field| field.truncate(field.len().saturating_sub(1))),
            "223" => {
                self.settings.is_awake = false;
                self.handle_event(LifecycleEvent::Pause);
            }
            "224" => self.settings.is_awake = true,
            _ => {}
        }
    }
}
