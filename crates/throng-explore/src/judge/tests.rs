use proptest::prelude::*;

use super::*;
use crate::screen::Widget;

const INK: [u8; 3] = [20, 20, 20];

fn widget(kind: WidgetKind, id: &str, text: &str, edges: [i32; 4]) -> Widget {
    let class = format!("a.{kind:?}");
    Widget {
        kind,
        class,
        id: id.into(),
        text: text.into(),
        bounds: edges.into(),
        parent: Some(0),
        ..Widget::default()
    }
}

/// A form over a list whose first row has this number.
fn form(first_row: i32) -> Vec<Widget> {
    let row = |at: i32| Widget {
        parent: Some(6),
        is_row: true,
        ..widget(
            WidgetKind::Text,
            "",
            &format!("row {}", first_row + at),
            [0, 160 + at * 40, 270, 200 + at * 40],
        )
    };
    let mut widgets = vec![
        widget(WidgetKind::Group, "", "", [0, 0, 270, 480]),
        widget(WidgetKind::Text, "clock", "9:41", [200, 24, 260, 44]),
        widget(WidgetKind::Field, "name", "Ada", [10, 50, 150, 80]),
        widget(WidgetKind::Toggle, "agree", "", [160, 50, 180, 70]),
        widget(WidgetKind::Canvas, "pad", "", [10, 90, 150, 150]),
        widget(WidgetKind::Button, "save", "Save", [160, 100, 210, 130]),
        Widget { is_scrollable: true, ..widget(WidgetKind::List, "rows", "", [0, 160, 270, 480]) },
    ];
    widgets.extend((0..8).map(row));
    widgets
}

/// Letters are bars, each as tall as its code says.
fn screen(widgets: Vec<Widget>) -> Screen {
    let mut picture = Picture::filled(270, 480, [255; 3]);
    for widget in &widgets {
        let text = format!("{}{}", widget.text, if widget.is_checked { "x" } else { "" });
        for (at, letter) in (0..).zip(text.bytes()) {
            let bar = Bounds::from([4 + at * 6, 4, 7 + at * 6, 6 + i32::from(letter % 11)]);
            picture.fill(bar.moved((widget.bounds.left, widget.bounds.top)), INK);
        }
    }
    let mut tree = Tree::new(widgets);
    tree.mark_dialog(picture.bounds());
    Screen { picture, tree }
}

fn changed(change: impl FnOnce(&mut Vec<Widget>)) -> Screen {
    let mut widgets = form(0);
    change(&mut widgets);
    screen(widgets)
}

fn painted(edges: [i32; 4], colour: [u8; 3]) -> Screen {
    let mut screen = screen(form(0));
    screen.picture.fill(edges.into(), colour);
    screen
}

fn scribbled() -> Screen {
    let mut screen = screen(form(0));
    (0..80).for_each(|at| {
        screen.picture.fill([30 + at, 100 + at / 3, 32 + at, 102 + at / 3].into(), [220, 0, 90])
    });
    screen
}

fn blamed(before: &Screen, after: &Screen) -> Vec<String> {
    let differences = judge(before, after, &VolatileRegions::default()).differences;
    differences
        .iter()
        .map(|difference| format!("{} {}", difference.rule.as_str(), difference.widget))
        .collect()
}

#[test]
fn each_kind_of_loss_names_its_widget() {
    let plain = screen(form(0));
    let dialog = vec![
        widget(WidgetKind::Group, "ask", "", [30, 150, 240, 260]),
        widget(WidgetKind::Text, "", "Sure?", [40, 160, 200, 180]),
    ];
    let cases = [
        (plain.clone(), changed(|form| form[2].text.clear()), "lost-text name"),
        (changed(|form| form[3].is_checked = true), plain.clone(), "lost-choice agree"),
        (scribbled(), plain.clone(), "lost-drawing pad"),
        (screen(form(3)), plain.clone(), "scroll-reset rows"),
        (screen(form(30)), plain.clone(), "scroll-reset rows"),
        (screen(dialog), plain.clone(), "closed-dialog ask"),
        (
            plain.clone(),
            changed(|form| form[5] = widget(WidgetKind::Group, "", "", [0; 4])),
            "missing-widget save",
        ),
        (
            plain.clone(),
            changed(|form| {
                form.push(widget(WidgetKind::Button, "save", "Save", [215, 100, 265, 130]))
            }),
            "duplicated-widget save",
        ),
    ];
    for (before, after, expected) in cases {
        assert_eq!(blamed(&before, &after), [expected]);
    }
}

#[test]
fn what_comes_and_goes_by_itself_is_no_bug_with_or_without_trees() {
    let shifted = changed(|form| {
        form.iter_mut().skip(2).for_each(|widget| widget.bounds = widget.bounds.moved((0, 3)))
    });
    let cases = [
        ("caret", painted([40, 54, 42, 74], INK)),
        ("toast", painted([85, 400, 185, 430], [70; 3])),
        ("ripple", painted([20, 100, 70, 140], [200; 3])),
        ("keyboard", painted([0, 300, 270, 480], [40, 50, 60])),
        ("shift", shifted),
    ];
    let bare = |screen: &Screen| Screen { picture: screen.picture.clone(), tree: Tree::default() };
    for (name, other) in cases {
        let plain = screen(form(0));
        for (before, after) in [(&plain, &other), (&other, &plain), (&bare(&plain), &bare(&other))]
        {
            assert_eq!(blamed(before, after), [""; 0], "{name}");
        }
    }
    assert_eq!(blamed(&screen(form(0)), &changed(|form| form[1].text = "9:42".into())), [""; 0]);
    assert_eq!(blamed(&bare(&scribbled()), &bare(&screen(form(0)))).len(), 1);
}

#[test]
fn a_change_that_does_not_show_is_not_believed() {
    let after =
        Screen { tree: changed(|form| form[5].text = "Gone".into()).tree, ..screen(form(0)) };
    assert_eq!(blamed(&screen(form(0)), &after), [""; 0]);
}

#[test]
fn a_control_excuses_a_ticker_but_never_a_field() {
    let at = |price: &str, name: &str| {
        changed(|form| (form[1].text, form[2].text) = (price.into(), name.into()))
    };
    let idle = VolatileRegions::between(&at("$17", "Ad"), &at("$23", "Ada"));
    assert_eq!(blamed(&at("$23", "Ada"), &at("$19", "Ada")), ["changed-text clock"]);
    let differences = judge(&at("$23", "Ada"), &at("$19", ""), &idle).differences;
    assert_eq!(
        differences.iter().map(|difference| &difference.widget).collect::<Vec<_>>(),
        ["name"]
    );
}

fn any_widgets() -> impl Strategy<Value = Vec<Widget>> {
    let one =
        (0..WidgetKind::NAMES.len(), "[ab]?", "[xy]?", prop::array::uniform4(-40..520), 0..6usize);
    let build = |(kind, id, text, edges, parent): (usize, String, String, _, _)| Widget {
        parent: Some(parent),
        is_scrollable: true,
        ..widget(WidgetKind::NAMES[kind].0, &id, &text, edges)
    };
    prop::collection::vec(one.prop_map(build), 0..10)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn only_screens_without_differences_are_wholly_similar(before in any_widgets(), after in any_widgets()) {
let before = screen(before);
let after = screen(after);
        prop_assert_eq!(judge(&before, &before, &VolatileRegions::default()).similarity, 100.0);
        let judgement = judge(&before, &after, &VolatileRegions::default());
        prop_assert_eq!(judgement.differences.is_empty(), judgement.similarity == 100.0);
    }
}
