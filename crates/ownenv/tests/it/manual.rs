//! The manual's examples and recipes, run as they are written.

use ownenv_testkit::Dir;
use ownenv_testkit::projects::PYTHON_BUG;

use crate::{project, repository, shop};

fn page(name: &str) -> String {
    std::fs::read_to_string(project().join(name)).unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

/// Types a page's `console` blocks into one shell. `...` stands for any text, and `/src` for the sandbox.
fn type_in(dir: &Dir, name: &str) {
    let wanted = blocks(&page(name), "console").concat();
    let commands = wanted.lines().filter_map(|line| line.strip_prefix("$ "));
    let script: String = commands.map(|command| format!("cat <<'END'\n$ {command}\nEND\n{command}\n")).collect();
    let seen = dir.sh(&format!("exec 2>&1\n{script}")).out.replace(dir.top.to_str().unwrap(), "/src");
    let mut rest = seen.as_str();
    for part in wanted.split("...") {
        rest = rest
            .split_once(part.trim_start_matches('\n'))
            .unwrap_or_else(|| panic!("{name} shows\n{part}\nbut it was\n{seen}"))
            .1;
    }
}

#[test]
fn the_examples_are_real_output() {
    let main = shop(&[]);
    type_in(&main.activated(&main), "README.md");
    type_in(&shop(&[]), "docs/getting-started.md");
}

#[test]
fn the_sample_configuration_is_valid() {
    repository(&[("ownenv.toml", blocks(&page("docs/configuration.md"), "toml")[0])]).ownenv("check").exited(0);
}

#[test]
fn the_recipe_for_ci_finds_a_regression_in_a_fresh_clone() {
    let main = shop(&[]);
    main.broken(PYTHON_BUG);
    main.must("git clone -q . ../ci && git -C ../ci checkout -q origin/work");
    main.at("../ci").sh(blocks(&page("docs/agents.md"), "sh")[0]).exited(1).says("1 regression");
}

#[test]
fn every_finding_has_its_entry() {
    let schema: serde_json::Value = serde_json::from_str(&page("schemas/check.json")).unwrap();
    for code in schema["$defs"]["FindingCode"]["enum"].as_array().unwrap() {
        assert!(page("docs/findings.md").contains(&format!("| `{}` |", code.as_str().unwrap())), "{code}");
    }
}

#[test]
fn completion_knows_the_worktrees() {
    let main = repository(&[]);
    main.worktree("fix-tax");
    for shell in ["bash", "zsh", "fish"] {
        main.sh(&format!("ownenv completions {shell}")).exited(0).says("OWNENV_COMPLETE");
    }
    let ask = "source <(ownenv completions bash); COMP_WORDS=(ownenv remove fi) COMP_CWORD=2 COMP_TYPE=9; _clap_complete_ownenv ownenv fi; echo $COMPREPLY";
    assert_eq!(main.exec(&["bash", "-c", ask], "").out, "fix-tax\n");
}
