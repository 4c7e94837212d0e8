use testkit::project;

#[test]
fn help_lists_the_commands_by_group() {
    project!().run(&["--help"]).exits(0).says("Run tests:").says("  load ");
}

#[test]
fn a_wrong_flag_exits_1_and_suggests_the_right_one() {
    project!().run(&["load", "http://127.0.0.1:1", "--duraton", "1s"]).exits(1).says("--duration");
}
