//! Lays out the active window as views, and renders them as a UI dump and as a screenshot.

use std::fmt::Write;

use super::apps::{Control, Quirk};
use super::device::{Device, Foreground};
use super::task::OpenScreen;

const WIDTH: i32 = 240;
const HEIGHT: i32 = 400;
pub const ROW: i32 = 40;
pub const KEYBOARD_TOP: i32 = 240;
const TOP: i32 = 16;

/// One node of the view hierarchy.
#[derive(Default)]
pub struct View {
    pub control: Option<(&'static str, Control)>,
    /// Left, top, right and bottom.
    pub bounds: [i32; 4],
    depth: usize,
    class: &'static str,
    id: String,
    text: String,
    /// The attributes that are true.
    flags: Vec<&'static str>,
    strokes: i32,
}

fn view(depth: usize, class: &'static str, id: &str, text: &str, bounds: [i32; 4]) -> View {
    View { depth, class, id: id.into(), text: text.into(), bounds, ..View::default() }
}

fn control_views(
    device: &Device,
    open_screen: &OpenScreen,
    id: &'static str,
    control: Control,
    name: &str,
    bounds: [i32; 4],
) -> Vec<View> {
    let count = open_screen.count(id);
    let [left, top, right, _] = bounds;
    let tall = [left, top, right, HEIGHT];
    let plain = |class, text: &str, flags: &[(&'static str, bool)]| View {
        control: Some((id, control)),
        flags: flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| *flag).collect(),
        ..view(1, class, name, text, bounds)
    };
    let own = match control {
        Control::Field | Control::Password => {
            let typed = open_screen.text(id);
            let is_password = control == Control::Password;
            let text = if is_password { "•".repeat(typed.len()) } else { typed.to_owned() };
            let flags = [
                ("clickable", true),
                ("password", is_password),
                ("focused", open_screen.focus == Some(id)),
            ];
            // An empty field gives its hint as its text.
            plain(
                "widget.EditText",
                &if typed.is_empty() { format!("Your {id}") } else { text },
                &flags,
            )
        }
        Control::Toggle => plain(
            "widget.CheckBox",
            id,
            &[("clickable", true), ("checkable", true), ("checked", count % 2 == 1)],
        ),
        Control::Counter => {
            plain("widget.Button", &format!("{id}: {count}"), &[("clickable", true)])
        }
        Control::Clock => plain("widget.TextView", &device.timestamp()[6..14], &[]),
        Control::Canvas => View { bounds: tall, strokes: count, ..plain("view.View", "", &[]) },
        Control::Feed(_) => {
            let row = |index: i32| View {
                depth: 2,
                id: format!("{name}_row"),
                bounds: [left, top + index * ROW, right, (top + (index + 1) * ROW).min(HEIGHT)],
                ..plain(
                    "widget.TextView",
                    &format!("{} of the {id}", 7 * (count + index) + 10),
                    &[("clickable", true)],
                )
            };
            let list =
                View { bounds: tall, ..plain("widget.ListView", "", &[("scrollable", true)]) };
            return [list]
                .into_iter()
                .chain((0..(HEIGHT - top + ROW - 1) / ROW).map(row))
                .collect();
        }
        _ => plain("widget.Button", id, &[("clickable", true)]),
    };
    vec![own]
}

/// The views of the active window. A parent comes before its children.
pub fn views(device: &Device) -> Vec<View> {
    let whole = [0, 0, WIDTH, HEIGHT];
    let dialog = [20, 100, WIDTH - 20, 300];
    let system = |package: &str, buttons: [&'static str; 2]| {
        let button = |(id, top): (&'static str, i32)| View {
            control: Some((id, Control::Link)),
            flags: vec!["clickable"],
            ..view(
                1,
                "widget.Button",
                &format!("{package}:id/{id}"),
                "Übersetzt",
                [30, top, 200, top + ROW],
            )
        };
        [view(0, "widget.FrameLayout", "", "", dialog)]
            .into_iter()
            .chain(buttons.into_iter().zip([150, 220]).map(button))
            .collect()
    };
    let task = match (device.foreground, &device.task) {
        (Foreground::App, Some(task)) => task,
        (Foreground::Permission, _) => {
            return system(
                "com.android.permissioncontroller",
                ["permission_deny_button", "permission_allow_button"],
            );
        }
        (Foreground::NotResponding, _) => return system("android", ["aerr_wait", "aerr_close"]),
        _ => return vec![view(0, "widget.FrameLayout", "", "", whole)],
    };
    let open_screen = task.top();
    let window = if open_screen.screen.quirk == Quirk::Dialog { dialog } else { whole };
    let slot = |row: i32| {
        [
            window[0] + 8,
            window[1] + TOP + row * ROW,
            window[2] - 8,
            window[1] + TOP + (row + 1) * ROW - 4,
        ]
    };
    let mut views = vec![
        view(0, "widget.FrameLayout", "", "", window),
        view(1, "widget.TextView", "", open_screen.screen.name, slot(0)),
    ];
    for (row, &(id, control)) in (1..).zip(open_screen.screen.controls) {
        views.extend(control_views(
            device,
            open_screen,
            id,
            control,
            &format!("{}:id/{id}", task.app.package),
            slot(row),
        ));
    }
    views
}

pub fn dump(device: &Device) -> String {
    let mut xml = format!(
        "<?xml version='1.0' encoding='UTF-8' standalone='yes' ?><hierarchy rotation=\"{}\">",
        device.rotation
    );
    let mut open = 0;
    for View { depth, class, id, text, flags, bounds: [left, top, right, bottom], .. } in
        views(device)
    {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
        xml += &"</node>".repeat(open - depth);
        let _ = write!(
            xml,
            r#"<node text="{text}" resource-id="{id}" class="android.{class}" content-desc="" enabled="true""#
        );
        for flag in ["checkable", "checked", "clickable", "focused", "scrollable", "password"] {
            let _ = write!(xml, r#" {flag}="{}""#, flags.contains(&flag));
        }
        let _ = write!(xml, r#" bounds="[{left},{top}][{right},{bottom}]">"#);
        open = depth + 1;
    }
    xml + &"</node>".repeat(open) + "</hierarchy>"
}

/// A greyscale image of the display.
struct Pixels(Vec<u8>);

impl Pixels {
    fn fill(&mut self, [left, top, right, bottom]: [i32; 4], shade: u8) {
        let row = vec![shade; (right.min(WIDTH) - left).max(0) as usize];
        for y in (top..bottom.min(HEIGHT)).filter(|_| !row.is_empty()) {
            self.0[(y * WIDTH + left) as usize..][..row.len()].copy_from_slice(&row);
        }
    }

    /// Draws each letter as a block. The shades of neighbouring letters differ widely.
    fn write(&mut self, text: &str, left: i32, top: i32) {
        for (index, letter) in (0..).zip(text.chars()).filter(|(_, letter)| *letter != ' ') {
            self.fill(
                [left + 10 * index, top, left + 10 * index + 9, top + 12],
                (letter as u32 * 73 % 170) as u8,
            );
        }
    }
}

/// A PNG of the display. It includes what no dump shows: the status bar's clock, a caret, strokes,
/// a spinner, a toast and the keyboard.
pub fn screenshot(device: &Device) -> Vec<u8> {
    let mut pixels = Pixels(vec![90; (WIDTH * HEIGHT) as usize]);
    for view in views(device).iter().filter(|_| device.settings.is_awake) {
        let [left, top, right, _] = view.bounds;
        pixels.fill(view.bounds, if view.depth == 0 { 255 } else { 238 });
        pixels.write(&view.text, left + 4, top + 12);
        if view.flags.contains(&"checked") {
            pixels.fill([right - 28, top + 8, right - 8, top + 28], 0);
        }
        if view.flags.contains(&"focused") && device.milliseconds % 1000 < 500 {
            pixels.fill([right - 6, top + 10, right - 5, top + 26], 0);
        }
        for stroke in 0..view.strokes.min(8) {
            (0..30).for_each(|at| {
                pixels.fill(
                    [
                        left + 20 + 4 * at + 8 * stroke,
                        top + 30 + 3 * at,
                        left + 25 + 4 * at + 8 * stroke,
                        top + 35 + 3 * at,
                    ],
                    0,
                )
            });
        }
    }
    if device.quirk() == Quirk::Animated {
        pixels.fill([105, 185, 135, 215], (device.milliseconds / 100 * 37 % 200) as u8);
    }
    if device.milliseconds < device.toast_until {
        pixels.fill([60, 340, 180, 364], 70);
    }
    if device.has_keyboard {
        pixels.fill([0, KEYBOARD_TOP, WIDTH, HEIGHT], 150);
    }
    pixels.fill([0, 0, WIDTH, 13], 200);
    pixels.write(&device.timestamp()[6..11], 4, 0);
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH as u32, HEIGHT as u32);
    encoder.set_compression(png::Compression::Fastest);
    encoder.write_header().unwrap().write_image_data(&pixels.0).unwrap();
    file
}
