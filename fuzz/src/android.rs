//! Fuzzes the parsers of adb's output, UI dumps, APK manifests and step files.

use testkit::phone::manifest;
use throng_explore::android::apk::Manifest;
use throng_explore::android::output::{self, Focus, LogcatLine};
use throng_explore::judge::{VolatileRegions, judge};
use throng_explore::screen::{Picture, Screen, Tree, fit};
use throng_explore::step::{Selector, parse_steps};

use crate::{Target, examples, ok_or_render, source};

pub const TARGET: Target = Target {
    name: "android",
    feed,
    examples: || {
        [examples(&EXAMPLES), [true, false].map(|is_utf8| manifest(PACKAGE, 2, is_utf8)).into()]
            .concat()
    },
};

const PACKAGE: &str = "com.a";

const EXAMPLES: [&str; 4] = [
    "mCurrentFocus=Window{1 u0 com.a/com.a.Main}\nmFocusedApp=ActivityRecord{2 u0 com.a/.Main t3}\nmRotation=1",
    "08-11 20:22:45.100 7 7 E AndroidRuntime: FATAL EXCEPTION: main
08-11 20:22:45.100 7 7 E AndroidRuntime: Process: com.a, PID: 7
08-11 20:22:45.100 7 7 E AndroidRuntime: java.lang.Error: b
08-11 20:22:45.100 7 7 E AndroidRuntime: \tat com.a.Main.c(Main.java:1)
08-11 20:22:46.100 8 8 E ActivityManager: ANR in com.a (com.a/.Main)
08-11 20:22:47.100 9 9 F DEBUG   : *** *** ***
08-11 20:22:47.100 9 9 F DEBUG   : pid: 7 >>> com.a <<<",
    r#"<hierarchy><node class="ListView" scrollable="true" bounds="[0,0][40,60]">
<node class="EditText" resource-id="com.a:id/b" text="c" bounds="[0,0][40,20]"/></node></hierarchy>
<hierarchy><node class="ListView" bounds="[0,0][40,60]"><node text="12:30" checked="true" bounds="[0,20][40,40]"/></node></hierarchy>"#,
    "tap \"Save\"\nrotate\nback\n",
];

fn feed(input: &[u8]) -> bool {
    let source = source(input);
    let text = &source.text;
    output::value(text, "mRotation=");
    output::launcher(text, PACKAGE);
    let entries: Vec<_> = text.lines().filter_map(LogcatLine::parse).collect();
    let screens: Vec<_> = text.split_inclusive("</hierarchy>").take(2).filter_map(screen).collect();
    if let (Some(before), Some(after)) = (screens.first(), screens.last()) {
        judge(before, after, &VolatileRegions::default());
        VolatileRegions::between(before, after);
    }
    let understood = [
        Focus::parse(text).is_on(PACKAGE),
        !output::faults(&entries, PACKAGE).is_empty(),
        Manifest::parse(input).is_some(),
        ok_or_render(parse_steps(&source)).is_some(),
        !screens.is_empty(),
    ];
    understood.contains(&true)
}

fn screen(dump: &str) -> Option<Screen> {
    let mut tree = ok_or_render(Tree::from_dump(&source(dump.as_bytes())))?;
    let picture = Picture::filled(40, 60, [dump.len() as u8; 3]);
    fit::fit(&mut tree, &picture);
    tree.outline();
    for index in tree.foreground().take(8) {
        Selector::of(&tree, index).find(&tree, false);
    }
    Some(Screen { picture, tree })
}
