use testkit::Project;
use throng_explore::screen::Picture;

fn project() -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_throng"));
    for (name, text) in [("before", "Milk"), ("same", "Milk"), ("after", "")] {
        let mut picture = Picture::filled(360, 640, [255; 3]);
        picture.fill([30, 110, 30 + 12 * text.len() as i32, 130].into(), [0; 3]);
        project.write(&format!("{name}.png"), picture.encode());
        let tree = format!(
            r#"<hierarchy><node class="android.widget.FrameLayout" bounds="[0,0][360,640]">
            <node class="android.widget.EditText" resource-id="a:id/note" text="{text}" bounds="[20,100][340,140]"/>
            </node></hierarchy>"#
        );
        project.write(&format!("{name}.xml"), tree);
    }
    project
}

#[test]
fn lost_text_is_named_and_outlined_and_a_threshold_forgives_it() {
    let project = project();
    assert_eq!(
        project.report(&["diff", "before.png", "same.png"]).exits(0).json["similarity"],
        100.0
    );
    let lost = project.report(&["diff", "before.png", "after.png", "--html", "diff.html"]).exits(4);
    assert_eq!(lost.findings("error"), [("lost-text", "a:id/note")]);
    assert_eq!(
        lost.json["findings"][0]["evidence"]["bounds"],
        serde_json::json!([20, 100, 340, 140])
    );
    assert_eq!(project.read("diff.html").matches("data:image/png").count(), 3);
    let forgiven =
        project.report(&["diff", "before.png", "after.png", "--threshold", "90%"]).exits(0);
    assert_eq!(forgiven.findings("warning").len(), 1);
}

#[test]
fn bad_inputs_are_refused_and_no_input_is_overwritten() {
    let project = project().file("text.png", "no picture");
    project.run(&["diff", "before.png", "text.png"]).exits(2).says("text.png as a PNG");
    project.run(&["diff", "before.png", "missing.png"]).exits(1).says("missing.png");
    project.run(&["diff", "before.png", "after.png", "--junit", "after.xml"]).exits(1);
    assert!(project.read("after.xml").starts_with("<hierarchy"));
    project.write("after.xml", "<hierarchy>\n<node bounds=\"wide\"/></hierarchy>");
    project.run(&["diff", "before.png", "after.png"]).exits(2).says("after.xml:2");
}
