use testkit::project;

#[test]
fn help_lists_the_commands_by_group() {
    project!().run(&["--help"]).exits(0).says("Run tests:").says("  load ");
}

#[test]
fn each_commands_help_starts_with_its_own_summary() {
    let project = project!();
    let listing = project.run(&["--help"]).stdout;
    for (name, summary) in
        listing.lines().filter_map(|line| line.strip_prefix("  ")?.split_once(' '))
    {
        let help = project.run(&[name, "--help"]).exits(0).stdout;
        assert!(
            help.starts_with(summary.trim()),
            "a doc comment on a struct of flags has replaced that of {name}"
        );
    }
}

#[test]
fn a_wrong_flag_exits_1_and_suggests_the_right_one() {
    project!().run(&["load", "http://127.0.0.1:1", "--duraton", "1s"]).exits(1).says("--duration");
}
