//! What `run` refuses in a Python worktree, and that each remedy works.

use ownenv_testkit::Dir;
use ownenv_testkit::projects::{PYPROJECT, PYTHON_BUG, UV_SYNC};
use serde_json::json;

use crate::shop;

const OWN_PYTEST: &str = ".venv/bin/pytest -q";
const SITE: &str = ".venv/lib/python3.12/site-packages";

/// The guard refuses, and after its remedy the bug shows.
#[track_caller]
fn is_refused_then_red(worktree: &Dir, code: &str) {
    let refusal = worktree.ownenv("run pytest").found(98, code).has(json!({ "verdict": "refused", "exit_code": null }));
    worktree.follow_remedy(&refusal);
    worktree.ownenv("run pytest").proven(1);
}

#[test]
fn a_healthy_worktree_is_proven_however_pytest_is_started() {
    let worktree = shop(&[]).worktree("work").provisioned(UV_SYNC);
    for command in ["", "pytest", "python -m pytest", "uv run pytest", "sh -c 'git status && pytest'"] {
        worktree
            .ownenv(&format!("run {command}"))
            .proven(0)
            .has(json!({ "tests": { "passed": 1, "failed": 0, "skipped": 0 } }));
    }
    assert_eq!(worktree.sh("ownenv run pytest").err.lines().count(), 1);
    assert!(!worktree.must(&format!("ls {SITE}")).contains("ownenv"), "a hook was left in the environment");
}

#[test]
fn a_worktree_without_a_venv_is_refused() {
    let main = shop(&[]);
    let worktree = main.broken(PYTHON_BUG).activated(&main);
    worktree.is_falsely_green("pytest");
    worktree.sh("ownenv run touch started").exited(98).says(worktree.text()).says(".venv");
    assert!(!worktree.has("started") && !worktree.has(".venv"));
    is_refused_then_red(&worktree, "env_missing");
}

#[test]
fn an_empty_venv_is_refused() {
    let main = shop(&[]);
    let worktree = main.broken(PYTHON_BUG).activated(&main);
    worktree.is_falsely_green("uv venv -q && pytest");
    is_refused_then_red(&worktree, "env_incomplete");
}

#[test]
fn a_tool_that_would_fall_through_is_refused() {
    let main = shop(&[]);
    let worktree = main.broken(PYTHON_BUG).provisioned("uv sync -q").activated(&main);
    worktree.is_falsely_green("uv run pytest");
    for command in ["uv run pytest", "python -m pytest", "env A=1 pytest", ".venv/bin/pytest"] {
        worktree.ownenv(&format!("run {command}")).found(98, "tool_missing");
    }
    is_refused_then_red(&worktree, "tool_missing");
    for foreign in ["pytest", "python -m pytest"] {
        let refusal = worktree.ownenv(&format!("run {}/.venv/bin/{foreign}", main.text())).found(98, "tool_missing");
        worktree.sh(refusal.json()["findings"][0]["remedy"].as_str().unwrap()).exited(1).says("1 failed");
    }
}

#[test]
fn a_tool_in_another_extra_or_in_none_has_a_remedy_that_installs_it() {
    for (manifest, remedy) in [
        (PYPROJECT.replace("dev =", "qa ="), "--extra=qa"),
        (PYPROJECT.replace("dev = [\"pytest\"]", ""), "--with pytest"),
    ] {
        let worktree = shop(&[("pyproject.toml", &manifest)]).new_worktree("work");
        worktree.write(PYTHON_BUG).ownenv("run pytest").says(remedy);
        is_refused_then_red(&worktree, "tool_missing");
    }
}

#[test]
fn an_interpreter_off_the_pin_is_refused() {
    let test = "import sys\n\ndef test_it():\n    assert sys.version_info[:2] == (3, 9)\n";
    let main = shop(&[(".python-version", "3.12\n"), ("tests/test_python.py", test)]);
    let worktree = main.worktree("work").provisioned("uv sync -q --all-extras --python 3.9");
    worktree.is_falsely_green(OWN_PYTEST);
    is_refused_then_red(&worktree, "interpreter_off_pin");
}

#[test]
fn a_baseline_gets_the_interpreter_of_this_worktree() {
    let test = "import sys\nfrom shop.tax import RATE\n\ndef test_it():\n    assert sys.version_info[:2] == (3, 9) and RATE == 20\n";
    let main = shop(&[("tests/test_python.py", test)]);
    let worktree = main.broken(PYTHON_BUG).provisioned("uv sync -q --all-extras --python 3.9");
    // On the primary's interpreter, the test would fail on the baseline too.
    main.sh(OWN_PYTEST).exited(1);
    worktree.ownenv("diff").exited(1).has(json!({ "still_failing": [] }));
}

#[test]
fn sync_rebuilds_a_path_dependency_that_is_installed_as_a_copy() {
    let manifest = format!(
        "{}[tool.uv.sources]\nrates = {{ path = 'rates' }}\n",
        PYPROJECT.replace("dependencies = []", "dependencies = ['rates']")
    );
    let main = shop(&[
        ("pyproject.toml", &manifest),
        (
            "rates/pyproject.toml",
            "[project]\nname = 'rates'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n",
        ),
        ("rates/rates/__init__.py", ""),
        ("rates/rates/old.py", "RATE = 20\n"),
        ("src/shop/tax.py", "from rates.old import RATE\n"),
    ]);
    // uv keeps its build of the directory, and setuptools would put the deleted module into a new one.
    main.must("rm rates/rates/old.py && uv sync -q --all-extras");
    main.is_falsely_green(OWN_PYTEST).follow_remedy(&main.ownenv("run").found(98, "stale_install"));
    main.ownenv("run").proven(2);
}

#[test]
fn sync_keeps_a_build_directory_that_is_not_of_setuptools() {
    let main = shop(&[]).provisioned("uv sync -q --all-extras --no-editable");
    main.write(PYTHON_BUG).write(&[("build/lib/notes.txt", "mine")]).ownenv("sync").exited(0);
    assert_eq!(main.read("build/lib/notes.txt"), "mine");
}

#[test]
fn an_interpreter_outside_requires_python_is_refused() {
    let worktree = shop(&[]).broken(PYTHON_BUG).provisioned("uv sync -q --all-extras --python 3.9");
    worktree.ownenv("run pytest").proven(1);
    worktree.write(&[("pyproject.toml", &PYPROJECT.replace("3.9", "3.12"))]);
    is_refused_then_red(&worktree, "interpreter_off_pin");
}

#[test]
fn a_linked_or_copied_venv_is_replaced_without_touching_the_original() {
    for borrow in ["ln -s", "cp -a", "cp -al"] {
        let main = shop(&[]);
        let (worktree, before) = (main.broken(PYTHON_BUG), main.at(".venv").snapshot());
        worktree.is_falsely_green(&format!("{borrow} {}/.venv .venv && {OWN_PYTEST}", main.text()));
        main.ownenv("run").proven(0);
        is_refused_then_red(&worktree, "env_shared");
        assert!(before == main.at(".venv").snapshot(), "{borrow}");
    }
}

#[test]
fn a_link_to_an_environment_that_nobody_else_uses_is_owned() {
    let main = shop(&[]);
    let (worktree, other) = (main.worktree("work"), main.worktree("other"));
    worktree.with("UV_PROJECT_ENVIRONMENT", main.top.join("kept")).must(UV_SYNC);
    worktree.link(".venv", main.top.join("kept"));
    worktree.ownenv("run").proven(0);
    other.link(".venv", main.top.join("kept"));
    other.ownenv("run").found(98, "env_shared");
}

#[test]
fn a_moved_worktree_is_refused() {
    let main = shop(&[]);
    main.broken(PYTHON_BUG).provisioned(UV_SYNC).git("worktree move . ../moved");
    is_refused_then_red(&main.at(main.top.join("worktrees/moved")), "foreign_path");
}

#[test]
fn a_primary_that_was_repointed_is_refused() {
    let main = shop(&[]);
    main.worktree("work").activated(&main).must("uv sync -q --all-extras --active");
    main.write(PYTHON_BUG).is_falsely_green(OWN_PYTEST);
    is_refused_then_red(&main, "foreign_path");
}

#[test]
fn a_pth_file_finder_or_link_that_leads_elsewhere_is_refused() {
    let main = shop(&[]);
    let worktree = main.broken(PYTHON_BUG).provisioned(UV_SYNC);
    let source = format!("{}/src", main.text());
    let finder =
        format!("import sys\nMAPPING = {{'shop': '{source}/shop'}}\nsys.path.insert(0, MAPPING['shop'][:-5])\n");
    for files in [
        &[("a.pth", &*source)][..],
        &[("a.pth", "import __editable___finder"), ("__editable___finder.py", &finder)],
        &[],
    ] {
        worktree.at(SITE).write(files);
        if files.is_empty() {
            worktree.at(SITE).link("shop", format!("{source}/shop"));
        }
        worktree.is_falsely_green(OWN_PYTEST);
        is_refused_then_red(&worktree, "foreign_path");
    }
}

#[test]
fn an_installed_copy_is_refused_once_it_differs() {
    let main = shop(&[("src/shop/spare.py", "")]);
    let worktree = main.worktree("work").provisioned("uv sync -q --all-extras --no-editable");
    worktree.ownenv("run").proven(0);
    worktree.write(&[("src/shop/fee.py", "")]).ownenv("run").found(98, "stale_install").says("fee.py (new)");
    worktree.must("rm src/shop/fee.py src/shop/spare.py");
    worktree.ownenv("run").found(98, "stale_install").says("spare.py (deleted)");
    worktree.write(PYTHON_BUG).is_falsely_green(OWN_PYTEST).ownenv("run").says("shop/tax.py");
    is_refused_then_red(&worktree, "stale_install");
}

#[test]
fn a_dropped_dependency_is_refused_with_or_without_a_new_lock() {
    let main = shop(&[
        ("pyproject.toml", &PYPROJECT.replace("[]", "[\"six\"]")),
        ("tests/test_six.py", "def test_it():\n    import six\n"),
    ]);
    for (branch, relock) in [("stale", "true"), ("relocked", "uv lock -q")] {
        let worktree = main.new_worktree(branch);
        worktree.write(&[("pyproject.toml", PYPROJECT)]).must(relock);
        worktree.is_falsely_green(OWN_PYTEST);
        is_refused_then_red(&worktree, "env_outdated");
    }
}

#[test]
fn an_environment_behind_its_lock_is_refused() {
    let worktree = shop(&[("pyproject.toml", &PYPROJECT.replace("[]", "[\"six\"]"))]).new_worktree("work");
    worktree.write(PYTHON_BUG);
    for (drift, problem) in [
        ("uv pip install -q six==1.15.0", "six is 1.15.0, and locked at"),
        ("uv pip uninstall -q iniconfig", "iniconfig is not installed"),
        ("uv add -q --no-sync idna", "idna is not installed"),
        ("uv add -q --no-sync --optional dev mdurl", "mdurl is not installed"),
        ("uv add -q --frozen 'six<1.16'", "disagree about six"),
    ] {
        worktree.must(drift);
        worktree.ownenv("run").says(problem);
        is_refused_then_red(&worktree, "env_outdated");
    }
}

#[test]
fn a_package_installed_by_hand_is_only_a_warning() {
    let worktree = shop(&[]).new_worktree("work");
    worktree.must("uv pip install -q six");
    assert!(worktree.ownenv("run").exited(0).says("installed by hand").errors().is_empty());
}

#[test]
fn bytecode_of_an_edit_in_the_same_second_is_not_run() {
    let worktree = shop(&[]).new_worktree("work");
    worktree.must(&format!("{OWN_PYTEST} && cp -p src/shop/tax.py ../stamp && echo 'RATE = 99' >src/shop/tax.py"));
    worktree.is_falsely_green(&format!("touch -r ../stamp src/shop/tax.py && {OWN_PYTEST}"));
    worktree.ownenv("run").proven(1);
}

#[test]
fn inherited_variables_that_lead_elsewhere_are_dropped() {
    let main = shop(&[]);
    let worktree = main.broken(PYTHON_BUG).provisioned(UV_SYNC);
    for (name, value, command) in [
        ("PYTHONPATH", format!("{}/src", main.text()), OWN_PYTEST),
        ("PYTEST_ADDOPTS", format!("-o pythonpath={}/src", main.text()), OWN_PYTEST),
        ("UV_PROJECT", main.text().into(), "uv run pytest"),
        ("UV_WORKING_DIR", main.text().into(), "uv run pytest"),
        ("UV_PROJECT_ENVIRONMENT", format!("{}/.venv", main.text()), "uv run --no-sync pytest"),
        ("GIT_DIR", format!("{}/.git", main.text()), "sh -c 'cat app.txt && git branch --show-current | grep main'"),
    ] {
        worktree.with(name, value).is_falsely_green(command).ownenv(&format!("run {command}")).proven(1);
    }
    worktree.with("KEPT", "/usr/share").ownenv("run sh -c 'cat app.txt && test $KEPT'").proven(0);
}

#[test]
fn tests_beside_their_project_get_its_environment() {
    let main = crate::repository(&[]);
    main.at("backend").write(ownenv_testkit::projects::PYTHON).must(&format!("mv tests .. && {UV_SYNC}"));
    main.must("uv venv -q ../old && uv pip install -q -p ../old pytest ./backend");
    let tests = main.at("tests").with_first_on_path(&main.top.join("old/bin"));
    tests.ownenv("run pytest").proven(0);
    main.at("backend").write(PYTHON_BUG);
    tests.is_falsely_green("pytest").ownenv("run pytest").proven(1);
}

#[test]
fn a_stale_copy_in_a_tools_own_environment_proves_nothing() {
    let worktree = shop(&[]).new_worktree("work");
    worktree.must("uv venv -q build/py && uv pip install -q -p build/py pytest .");
    worktree.ownenv("run build/py/bin/pytest").proven(0);
    worktree.write(PYTHON_BUG).is_falsely_green("build/py/bin/pytest");
    worktree.ownenv("run build/py/bin/pytest").exited(97).says("differs from its source: shop/tax.py");
}

#[test]
fn a_package_whose_marker_holds_has_to_be_installed() {
    let needing = |marker: &str| {
        let main = crate::repository(&[("requirements.txt", &format!("iniconfig\nsix; {marker}\n"))]);
        main.must("uv venv -q && uv pip install -q iniconfig");
        main.ownenv("check")
    };
    needing("python_version >= '3'").found(1, "env_outdated").says("six is not installed");
    needing("python_version < '3'").exited(0);
}
