//! The manual says what the program does.

use crate::support::*;

#[test]
fn the_transformer_reference_is_what_the_program_prints() {
    let sandbox = Sandbox::new();
    let names = sandbox.run("transformers");
    let pages = names.lines().map(|line| sandbox.run(&format!("transformers {}", line.split(' ').next().unwrap())));
    let (path, pages) = (project("docs/transformers.md"), pages.collect::<Vec<_>>().join("\n"));
    let page = std::fs::read_to_string(&path).unwrap();
    let expected = format!("{}\n{pages}", page.split("\n## ").next().unwrap());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, expected).unwrap();
    }
    assert!(page == expected, "run the tests with UPDATE_DOCS=1");
}

#[test]
fn the_readmes_commands_run() {
    let sandbox = Sandbox::new();
    ["data", "examples"].iter().for_each(|it| std::os::unix::fs::symlink(project(it), sandbox.path(it)).unwrap());
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    let commands: Vec<&str> = readme.lines().filter_map(|line| line.strip_prefix("tilework ")).collect();
    assert!(commands.len() >= 3);
    commands.iter().for_each(|line| drop(sandbox.run(line)));
}
