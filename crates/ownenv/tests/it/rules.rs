//! The preflight's rules one by one, on environments that are only files. `preflight` and `toolchains` show the traps
//! with the real tools.
//!
//! Each line is one edit of a healthy worktree. The snapshots have what `run` then finds.

use ownenv_testkit::{Dir, Files};

use crate::repository;

/// What a line may call. `run` sets the command, and `$OTHER` is the primary checkout.
const WORDS: &str = r#"
SITE=.venv/lib/python3.12/site-packages
edit() { grep -qF -- "$2" "$1"; text=$(cat "$1"); printf '%s\n' "${text%%"$2"*}$3${text#*"$2"}" >"$1"; }
has() { for package; do mkdir -p "$SITE/$package.dist-info"; done; }
lacks() { for package; do rm -r "$SITE/$package"-*.dist-info; done; }
locks() { printf '[[package]]\nname = "%s"\nversion = "%s"\n%s\n' "$1" "$2" "$3" >>uv.lock; }
locked_before() { touch -d 2020-01-01 ./*.lock; }
locked_since() { touch -d tomorrow ./*.lock; }
program() { mkdir -p "${1%/*}" && printf '#!/bin/sh\ncat app.txt\n' >"$1" && chmod +x "$1"; }
put() { mkdir -p "$(dirname "$1")" && printf '%b\n' "$2" >>"$1"; }
built() { # When, from which directory, and with which flags.
    touch -d "$1" $SITE/shop-1.dist-info/METADATA
    put $SITE/shop-1.dist-info/direct_url.json '{"url": "file://'"$PWD/$2"'", "dir_info": {'"$3}}"
}
run() { exec ownenv --json run -- "$@"; }
"#;

/// Tries each line on a fresh copy of a worktree that `install` has provisioned.
fn session(files: Files, install: &str, lines: &str) -> String {
    let main = repository(files);
    let worktree = main.worktree("work").with("OTHER", &main.path);
    for dir in [&main.with("OTHER", &main.path), &worktree] {
        dir.must(&format!("{WORDS}{install}"));
    }
    worktree.must("cp -a . ../healthy");
    let afresh = "set -e; cd ..; rm -rf work; cp -a healthy work; cd work";
    let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    let outcome =
        |line| format!("$ {line}\n{}", findings(&worktree, &format!("{afresh}{WORDS}{line}\nrun cat app.txt")));
    let text = lines.map(outcome).collect::<String>().replace(worktree.text(), ".").replace(main.text(), "$OTHER");
    text.replace(main.top.to_str().unwrap(), "$TOP")
}

fn findings(worktree: &Dir, script: &str) -> String {
    let report = worktree.sh(script).json();
    let line = |finding: &serde_json::Value| {
        let [severity, code, message, remedy] =
            ["severity", "code", "message", "remedy"].map(|key| finding[key].as_str().unwrap());
        let is_usual = remedy == format!("ownenv sync {}", worktree.text());
        let remedy = if is_usual { String::new() } else { format!("    fix: {remedy}\n") };
        let other = finding["other_checkout"].as_str().map_or(String::new(), |other| format!(" ({other})"));
        format!("  {severity}[{code}]: {message}{other}\n{remedy}")
    };
    report["findings"].as_array().unwrap_or_else(|| panic!("{report}")).iter().map(line).collect()
}

const PYTHON: Files = &[
    (
        "pyproject.toml",
        r#"[build-system]
[project]
name = "shop"
requires-python = ">=3.9"
dependencies = ["six>=1.16", "tomli; python_version < '3.11'"]
[project.optional-dependencies]
dev = ["pytest>=8"]
docs = ["sphinx>=7"]
[dependency-groups]
lint = ["ruff"]
"#,
    ),
    (
        "uv.lock",
        r#"[[package]]
name = "shop"
source = { editable = "." }
metadata = { requires-dist = [{ name = "six" }, { name = "tomli" }, { name = "pytest" }, { name = "sphinx" }] }
[[package]]
name = "six"
version = "1.16.0"
[[package]]
name = "pytest"
version = "8.0.0"
dependencies = [{ name = "pluggy" }, { name = "colorama", marker = "os_name == 'nt'" }]
[[package]]
name = "pluggy"
version = "1.0"
[[package]]
name = "sphinx"
version = "7.0"
[[package]]
name = "ruff"
version = "0.1"
"#,
    ),
    ("src/shop/tax.py", "RATE = 20\n"),
];

const VENV: &str = "put .venv/pyvenv.cfg 'version_info = 3.12.1'; program .venv/bin/python; program .venv/bin/pytest
    has shop-1 six-1.16.0 pytest-8.0.0 pluggy-1.0; locked_before";

#[test]
fn a_virtual_environment() {
    let transcript = session(
        PYTHON,
        VENV,
        r##"
        true
        rm -r .venv
        rm .venv/pyvenv.cfg
        rm .venv/bin/python
        rm -r .venv; ln -s $OTHER/.venv .venv
        mv .venv env; ln -s env .venv
        rm .venv/pyvenv.cfg; ln $OTHER/.venv/pyvenv.cfg .venv/
        put .venv/bin/tool "#!$OTHER/.venv/bin/python"
        put .venv/bin/tool "#!/gone/.venv/bin/python"
        put .venv/bin/tool "#!/opt/tools/bin/python"
        put env/pyvenv.cfg; put .venv/bin/tool "#!$PWD/env/bin/python"
        put .venv/bin/tool "#!$PWD/.venv/bin/python"
        put .venv/bin/tool "#!$PWD/src/../.venv/bin/python"
        put $SITE/a.pth "$PWD/src"
        put $SITE/a.pth "$OTHER/src"; put $SITE/b.pth "$OTHER/lib"
        put $SITE/a.pth "$OTHER/src"; put ownenv.toml "witness.allow = ['src']"
        put .python-version 3.12
        put .python-version 3.11
        edit pyproject.toml '>=3.9' '>=3.13'
        edit pyproject.toml '>=3.9' '==3.12'
        edit pyproject.toml '>=3.9' '>=3.12.5'
        edit pyproject.toml '>=3.9' '>=3.12.5'; edit .venv/pyvenv.cfg 3.12.1 3.12
        lacks shop six pytest pluggy; has pip-24 setuptools-70
        lacks shop
        lacks shop; edit pyproject.toml '[build-system]' ''
        lacks shop; mv uv.lock poetry.lock
        lacks shop six pytest pluggy; rm uv.lock; edit pyproject.toml '[build-system]' ''
        lacks shop six pytest pluggy; rm uv.lock; edit pyproject.toml '"six>=1.16", ' ''
        lacks shop six pytest pluggy; rm uv.lock; printf '[project]\nname = "shop"\n' >pyproject.toml
        lacks shop six pytest pluggy; rm uv.lock pyproject.toml; put pyproject.toml "dependency-groups.dev = ['six']"
        lacks shop six pytest pluggy; rm uv.lock pyproject.toml; put pyproject.toml "dependency-groups.docs = ['six']"
        lacks shop six pytest pluggy; rm uv.lock pyproject.toml; put requirements.txt 'six; os_name == "nt"'
        lacks shop six pytest pluggy; rm uv.lock pyproject.toml; put requirements.txt wheel; has wheel-1
        mv .venv ../lone; ln -s ../lone .venv
        mv .venv ../shared; ln -s ../shared .venv; rm -r $OTHER/.venv; ln -s $PWD/../shared $OTHER/.venv
        mv .venv env; ln -s env .venv; ln -sfn $PWD/env $OTHER/.venv
    "##,
    );
    insta::assert_snapshot!(transcript);
}

#[test]
fn agreement_with_declared_dependencies() {
    let transcript = session(
        PYTHON,
        VENV,
        r#"
        lacks pytest pluggy
        lacks six
        lacks pluggy
        lacks six; has six-1.17.0
        lacks six; has six-1.16+cpu
        rm uv.lock; lacks six; has six-1.15.0
        rm uv.lock; lacks six; has six-1.16.0rc1
        rm uv.lock; lacks pytest; has pytest-7.0
        rm uv.lock; has sphinx-6.0
        edit pyproject.toml 'six>=1.16' 'six>=2'
        edit pyproject.toml '"six>=1.16", ' ''
        edit pyproject.toml '"six>=1.16", ' ''; edit pyproject.toml 'requires-python = ">=3.9"' 'dynamic = ["dependencies"]'
        edit pyproject.toml '"sphinx>=7"' '"sphinx>=7", "furo"'
        edit pyproject.toml '"sphinx>=7"' '"sphinx>=7", "furo"'; mv uv.lock poetry.lock
        edit pyproject.toml '"six>=1.16"' '"six>=1.16", "idna"'; mv uv.lock poetry.lock
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "shop[docs]"'; locked_since
        has idna-3.0
        has idna-3.0; locked_since
        has idna-3.0; touch -r uv.lock $SITE/idna-*
        has pip-24; locked_since
        edit uv.lock 'name = "shop"' 'name = "other"'; locked_since
        locks extra 1 'dependencies = [{ name = "shop" }, { name = "other" }]'; locks other 1 'path = "."'; has extra-1
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "idna"'; locks idna 3.0; locked_since
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "idna"'; locks idna 3.0; locked_before
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "idna"'; locks idna 3.0; touch -r uv.lock $SITE/*
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "idna"'; locks idna 3.0; lacks pytest; locked_since
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "idna; os_name == \"nt\""'; locked_since
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "six", "pluggy"'; lacks pytest; has x-1; locks x 1 'dependencies = ["pluggy"]'; locked_since
        edit pyproject.toml '"sphinx>=7"' '"sphinx>=7", "idna"'; locks idna 3.0; has sphinx-7.0; locked_since
        put pyproject.toml "[tool.uv.workspace]\nmembers = ['api']"; put api/pyproject.toml "[project]\nname = 'api'\ndependencies = ['ruff']"
        put pyproject.toml "[tool.uv.workspace]\nmembers = ['api']"; put api/pyproject.toml "[project]\nname = 'api'\ndependencies = ['ruff']"; has api-1
        put pyproject.toml "[tool.uv.workspace]\nmembers = ['api']"; put api/pyproject.toml "[project]\nname = 'api'"; lacks six
        put pyproject.toml "[tool.uv.workspace]\nmembers = ['api']"; put api/pyproject.toml "[project]\nname = 'api'"; lacks six shop
    "#,
    );
    insta::assert_snapshot!(transcript);
}

#[test]
fn path_sources() {
    let transcript = session(
        PYTHON,
        &format!("{VENV}; put $OTHER/vendor/kept.whl; put ../near/file"),
        r#"
        put pyproject.toml "[tool.uv.sources]\nsix.path = 'src'"
        put pyproject.toml "[tool.uv.sources]\nsix.path = 'vendor/kept.whl'\ntomli.path = 'vendor/kept.whl'"
        put pyproject.toml "[tool.uv.sources]\nsix.path = 'vendor/lost.whl'"
        put pyproject.toml "[tool.uv.sources]\nsix = { path = 'vendor/lost.whl', extra = 'docs' }"
        put pyproject.toml "[tool.uv.sources]\nsix.path = 'vendor/kept.whl'"; ln -s $OTHER/vendor vendor
        put pyproject.toml "[tool.uv.sources]\nsix.path = 'vendor/kept.whl'"; ln -s $OTHER/vendor vendor; put ownenv.toml "witness.allow = ['vendor/**']"
        put pyproject.toml "[tool.uv.sources]\nsix.path = '$OTHER/src'"
        put pyproject.toml "[tool.uv.sources]\nsix.path = '../../shop/src'"
        put pyproject.toml "[tool.uv.sources]\nsix.path = '../near'"
        put pyproject.toml "[tool.uv.sources]\nsix = { path = '../near', extra = 'docs' }"
        put pyproject.toml "[tool.uv.sources]\nsix.path = '../shop/src'"
        put pyproject.toml "[tool.uv.sources]\nsix.path = '/usr'"
        put ownenv.toml "sync.vendor = ['vendor', 'nowhere']"
    "#,
    );
    insta::assert_snapshot!(transcript);
}

#[test]
fn the_commands_tool() {
    let install = format!("{VENV}; for tool in sphinx ruff; do program ${{OTHER%/*}}/bin/$tool; done");
    let transcript = session(
        PYTHON,
        &install,
        r#"
        run pytest
        run python -m pytest
        run python -m json.tool
        run python -m sphinx
        run python -W error -msphinx.cmd
        run python -c pass -m sphinx
        put sphinx.py; run python -m sphinx
        put $SITE/sphinx/__init__.py; run python -m sphinx
        run sphinx
        run ruff check
        put ownenv.toml "sync.groups = ['lint']"; run ruff
        put ownenv.toml "sync.extras = ['docs']"; run sphinx
        edit pyproject.toml '"pytest>=8"' '"pytest>=8", "ruff"'; run ruff
        program .venv/bin/ruff; run ruff
        lacks pytest; rm .venv/bin/pytest; run .venv/bin/pytest
        lacks pytest; rm .venv/bin/pytest uv.lock; edit pyproject.toml 'dev = ["pytest>=8"]' 'qa = ["pytest-cov"]'; run ./pytest
        lacks pytest; rm .venv/bin/pytest uv.lock; edit pyproject.toml '"pytest>=8"' ''; run ./pytest
        lacks pytest; rm .venv/bin/pytest; mv uv.lock poetry.lock; edit pyproject.toml '"pytest>=8"' ''; edit poetry.lock ', { name = "pytest" }' ''; run ./pytest
        run $OTHER/.venv/bin/pytest -q
        run $OTHER/.venv/bin/python script.py
        ln -s $OTHER/.venv/bin tools; run tools/pytest
        program scripts/pytest; run scripts/pytest
        run env -u A B=1 nice -n 5 sphinx
        run uv run --extra=docs -q -- sphinx
    "#,
    );
    insta::assert_snapshot!(transcript);
}

#[test]
fn an_installed_copy() {
    let install = format!(
        r#"{VENV}; put src/shop/_version.py; put src/shop/data.txt; cp -r src/shop $SITE/; put $SITE/shop/made.py
        put $SITE/shop-1.dist-info/RECORD 'shop/tax.py\nshop/_version.py\nshop/data.txt\nshop/made.py\nshop/tax.pyc\n../../../bin/shop'"#
    );
    let transcript = session(
        PYTHON,
        &install,
        r#"
        built tomorrow
        put src/shop/tax.py 'RATE = 2000'; put src/shop/fee.py; built tomorrow
        put src/shop/tax.py 'RATE = 2000'; put src/shop/_version.py 2; built yesterday
        put src/shop/tax.py 'RATE = 2000'; built yesterday . '"editable": true'
        put src/shop/made.py; put src/shop/fee.py; put src/shop/fee.txt; put src/tool.py; built yesterday
        put src/shop/tax.py 'RATE = 2000'; put old/tax.py 'RATE = 20'; built yesterday
        put build/lib/shop/made.py; built tomorrow
        built tomorrow gone
        put src/shop/tax.py 'RATE = 2000'; built yesterday ../elsewhere
        put src/shop/made.py; put src/shop/fee.py
        put src/shop/made.py; put src/shop/data.txt more
        put src/shop/made.py; rm src/shop/data.txt
        put src/shop/made.py; put src/shop/tax.py 'RATE = 2000'; edit pyproject.toml '[build-system]' ''
    "#,
    );
    insta::assert_snapshot!(transcript);
}

const NODE: Files = &[
    (
        "package.json",
        r#"{"workspaces": ["tax"], "dependencies": {"pad": "1", "tax": "*"}, "optionalDependencies": {"mac": "1"}}"#,
    ),
    ("tax/package.json", r#"{"name": "tax"}"#),
    ("tax/index.js", "exports.rate = 20;\n"),
    (
        "package-lock.json",
        r#"{"packages": {"": {"dependencies": {"pad": "1", "tax": "*"}, "optionalDependencies": {"mac": "1"}},
            "node_modules/pad": {"version": "1.0.0"}, "node_modules/mac": {"version": "1.0.0", "optional": true},
            "node_modules/tax": {"link": true}}}"#,
    ),
];

#[test]
fn node_modules() {
    let install = r#"put node_modules/pad/package.json '{"version": "1.0.0", "bin": "pad.js"}'
        put node_modules/.package-lock.json {}; program node_modules/.bin/pad; ln -s ../tax node_modules/tax"#;
    let transcript = session(
        NODE,
        install,
        r#"
        run pad
        rm node_modules/.bin/pad; run npx pad
        rm -r node_modules
        rm -r node_modules/pad
        rm -r node_modules/pad node_modules/.package-lock.json
        rm -r node_modules/pad package-lock.json
        rm package-lock.json; edit package.json '"pad": "1"' '"pad": "1", "near": "link:tax"'
        edit package.json '"pad": "1"' '"pad": "1", "idna": "1"'
        edit node_modules/pad/package.json 1.0.0 1.1.0
        put node_modules/old/package.json {}
        rm package-lock.json; edit package.json '"*"' '"1"'; put tax/node_modules/tax/index.js //
        ln -f $OTHER/node_modules/.package-lock.json node_modules/
        ln -sfn $OTHER/tax node_modules/tax
        ln -sfn $OTHER/tax node_modules/tax; put ownenv.toml "witness.allow = ['tax']"
        rm node_modules/tax; cp -r tax node_modules/; put tax/package.json ' '; put node_modules/tax/node_modules/a.js
        rm node_modules/tax; cp -r tax node_modules/; put tax/index.js //
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax/index.js //; edit package.json '"*"' '"workspace:^"'
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax/index.js //; edit package.json '"*"' '"1"'
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax/index.js //; edit package.json '"*"' '"1"'; edit package.json '"pad": "1"' '"pad": "*"'; put yarn.lock
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax/index.js //; put yarn.lock
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax/index.js //; put yarn.lock; put app/package.json '{"dependencies": {"tax": "workspace:^"}}'; edit package.json '["tax"]' '["tax", "app"]'; edit package.json '"*"' '"1"'
        rm node_modules/tax package-lock.json; cp -r tax node_modules/; put tax.tgz; edit package.json '"*"' '"file:tax.tgz"'
    "#,
    );
    insta::assert_snapshot!(transcript);
}
