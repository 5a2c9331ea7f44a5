//! One real Gitea on loopback for all the tests of a process, and repositories that live on it.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::{Dir, tools, wait_until};

const NOBODY: u32 = 65534;

struct Server {
    url: String,
    token: String,
    home: PathBuf,
    /// Its stdin closes when this process ends, however that happens. It then stops Gitea and deletes `home`.
    _keeper: Child,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let home = tempfile::Builder::new().prefix("ownenv-gitea-").tempdir().unwrap().keep();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (url, is_root) = (format!("http://127.0.0.1:{port}"), rustix::process::geteuid().is_root());
    let settings = format!(
        "WORK_PATH={home}\n[server]\nHTTP_ADDR=127.0.0.1\nHTTP_PORT={port}\nROOT_URL={url}/\nDISABLE_SSH=true\nOFFLINE_MODE=true\n\
         [database]\nDB_TYPE=sqlite3\nSQLITE_JOURNAL_MODE=WAL\nSQLITE_TIMEOUT=60000\n[repository]\nROOT={home}/git\n\
         [security]\nINSTALL_LOCK=true\n[api]\nMAX_RESPONSE_ITEMS=20\n[cron.update_checker]\nENABLED=false\n\
         [actions]\nENABLED=false\n[indexer]\nISSUE_INDEXER_TYPE=db\n[queue]\nTYPE=channel\n",
        home = home.display()
    );
    std::fs::write(home.join("app.ini"), settings).unwrap();
    // Gitea will not run as root, and another user may be unable to reach it where it is installed.
    std::fs::copy(tools().join("bin/gitea"), home.join("gitea")).unwrap();
    if is_root {
        for path in [&home, &home.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .current_dir(&home)
            .env_clear()
            .env("HOME", &home)
            .env("PATH", std::env::var("PATH").unwrap());
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    };
    let set_up = "./gitea -c \"$HOME/app.ini\" migrate >/dev/null && ./gitea -c \"$HOME/app.ini\" admin user create --username dev \
        --email dev@example.invalid --random-password --must-change-password=false --admin --access-token --access-token-scopes all";
    let output = shell(set_up).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    let token = said.split_once("successfully created... ").unwrap_or_else(|| panic!("{output:?}")).1[..40].into();
    let serve = "./gitea -c \"$HOME/app.ini\" web >log 2>&1 & read -r _; kill -9 $!; wait; rm -rf \"$HOME\"";
    let keeper = shell(serve)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    Server { url, token, home, _keeper: keeper }
});

fn call(method: &str, path: &str, body: &Value) -> Value {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    let (agent, mut answer): (ureq::Agent, _) = (config.build().into(), String::new());
    wait_until(|| {
        let request = ureq::http::Request::builder().method(method).uri(format!("{}/api/v1/{path}", SERVER.url));
        let request = request
            .header("authorization", format!("token {}", SERVER.token))
            .header("content-type", "application/json");
        let mut response = agent.run(request.body(body.to_string()).unwrap()).unwrap();
        answer = response.body_mut().read_to_string().unwrap();
        // A merge is turned down while Gitea is still checking the pull request.
        assert!(response.status().is_success() || answer.contains("try again"), "{method} {path}: {answer}");
        response.status().is_success()
    });
    serde_json::from_str(&answer).unwrap_or_default()
}

/// A checkout whose remote is a private repository on Gitea. Nothing is pulled back unless a test does it.
pub struct Hosted {
    /// The primary checkout, with the token in its variables.
    pub main: Dir,
    /// A token with every scope.
    pub token: String,
    name: String,
}

impl Hosted {
    /// Creates a repository on Gitea, makes it `origin`, and pushes `main` there.
    pub fn new(main: &Dir) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let (name, token) = (format!("shop-{}", COUNT.fetch_add(1, Ordering::Relaxed)), SERVER.token.clone());
        call("POST", "user/repos", &json!({ "name": name, "private": true, "default_branch": "main" }));
        // Each hook starts Gitea's whole program, and without branch protection these have nothing to do.
        for hook in ["pre-receive", "update"] {
            std::fs::remove_file(SERVER.home.join(format!("git/dev/{name}.git/hooks/{hook}"))).unwrap();
        }
        // git has the token under another name, so that a test can give ownenv a bad one.
        let main = main.with("OWNENV_FORGE_TOKEN", &token).with("GIT_PASSWORD", &token);
        main.git("config credential.helper '!f() { echo username=dev; echo password=$GIT_PASSWORD; }; f'");
        main.git("config ownenv.forge gitea");
        main.git(&format!("remote add -m main origin {}/dev/{name}.git", SERVER.url));
        main.git("push -q -u origin main");
        let hosted = Self { main, token, name };
        wait_until(|| hosted.api("GET", "", json!({}))["empty"] == false);
        hosted
    }

    /// A call about this repository.
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        call(method, format!("repos/dev/{}/{path}", self.name).trim_end_matches('/'), &body)
    }

    /// Pushes a branch, and opens a pull request from it.
    pub fn open(&self, branch: &str, base: &str) -> u64 {
        self.main.git(&format!("push -q -u origin {branch}"));
        self.propose(branch, base)
    }

    /// Opens a pull request from a branch that Gitea already has. Returns its number.
    pub fn propose(&self, head: &str, base: &str) -> u64 {
        self.api("POST", "pulls", json!({ "title": head, "head": head, "base": base }))["number"].as_u64().unwrap()
    }

    /// Pushes a branch to a new fork only, and opens a pull request from there.
    pub fn open_from_fork(&self, local: &str, branch: &str) -> u64 {
        let owner = format!("fork-of-{}", self.name);
        call("POST", "orgs", &json!({ "username": owner }));
        self.api("POST", "forks", json!({ "organization": owner }));
        self.main.git(&format!("push -q {}/{owner}/{}.git {local}:refs/heads/{branch}", SERVER.url, self.name));
        self.propose(&format!("{owner}:{branch}"), "main")
    }

    /// Merges by `merge`, `squash` or `rebase`, and waits until Gitea shows it. Returns `number`.
    pub fn merge(&self, number: u64, style: &str) -> u64 {
        self.api("POST", &format!("pulls/{number}/merge"), json!({ "Do": style }));
        wait_until(|| self.api("GET", &format!("pulls/{number}"), json!({}))["merged"] == true);
        number
    }

    /// A worktree whose pull request has merged, and its number.
    pub fn finished(&self, branch: &str, style: &str) -> (Dir, u64) {
        (self.main.working(branch), self.merge(self.open(branch, "main"), style))
    }
}
