//! Whose code a server runs. Pure: the caller says whose a path is.

use std::path::{Path, PathBuf};

use ownenv_base::paths;
use ownenv_project::languages;

use crate::servers::server::Server;

/// Programs beside those of the languages that run whatever code their directory holds.
const OTHER_INTERPRETERS: [&str; 6] = ["ruby", "php", "perl", "beam.smp", "dotnet", "luajit"];

/// Whose a path is.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Whose {
    Own,
    /// The checkout with this root.
    Other(PathBuf),
    Nobodys,
}

/// What a server is to the run.
#[derive(Debug, PartialEq)]
pub(super) enum Role {
    /// It runs this worktree's code.
    Own,
    /// It runs the code of the checkout `root`, as `sign` shows.
    Foreign { root: PathBuf, sign: PathBuf },
    /// It runs no checkout's code, as a database does.
    Service,
}

/// Whether a server runs whatever code its directory holds. A directory alone says nothing of any other program: a
/// database that was started from a checkout runs none of its code.
pub(super) fn runs_local_code(server: &Server) -> bool {
    let is_interpreter = OTHER_INTERPRETERS.iter().any(|name| paths::name(&server.program).starts_with(name));
    is_interpreter || languages::ALL.iter().any(|ecosystem| ecosystem.runs_local_code(&server.program))
}

/// `code` are the files that the server executes.
pub(super) fn role(server: &Server, code: &[PathBuf], whose: impl Fn(&Path) -> Whose) -> Role {
    // An agent or editor that has started ownenv may offer a proxy, wherever it stands.
    let dir = (runs_local_code(server) && !server.is_ancestor).then_some(&server.dir);
    let mut role = Role::Service;
    for sign in code.iter().chain(dir) {
        match whose(sign) {
            // One sign of another checkout outweighs any number of this one.
            Whose::Other(root) => return Role::Foreign { root, sign: sign.clone() },
            Whose::Own => role = Role::Own,
            Whose::Nobodys => {}
        }
    }
    role
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(program: &str, dir: &str) -> Server {
        let (words, libraries, open_files) = Default::default();
        let (program, dir, started) = (program.into(), dir.into(), std::time::UNIX_EPOCH);
        Server { pid: 1, program, dir, words, libraries, open_files, started, is_ancestor: false }
    }

    fn role_of(server: &Server, script: &str) -> Role {
        let whose = |path: &Path| match path {
            _ if path.starts_with("/own") => Whose::Own,
            _ if path.starts_with("/other") => Whose::Other("/other".into()),
            _ => Whose::Nobodys,
        };
        role(server, &[server.program.clone(), script.into()], whose)
    }

    #[test]
    fn a_directory_counts_only_for_a_program_that_runs_its_code() {
        assert_eq!(role_of(&server("/usr/bin/redis-server", "/other"), ""), Role::Service);
        for program in ["/usr/bin/python3.12", "/usr/bin/node", "/usr/bin/ruby3.1", "/tmp/go-build12/b001/exe/api"] {
            assert!(matches!(role_of(&server(program, "/other/api"), ""), Role::Foreign { .. }), "{program}");
        }
    }

    #[test]
    fn any_code_of_another_checkout_makes_a_server_foreign() {
        assert_eq!(role_of(&server("/own/bin/api", "/tmp"), "/own/lib.so"), Role::Own);
        assert!(matches!(role_of(&server("/own/bin/api", "/own"), "/other/lib.so"), Role::Foreign { .. }));
    }

    #[test]
    fn what_started_ownenv_is_judged_by_its_code_alone() {
        let agent = Server { is_ancestor: true, ..server("/usr/bin/node", "/other") };
        assert_eq!(role_of(&agent, "/usr/lib/agent.js"), Role::Service);
        assert!(matches!(role_of(&agent, "/other/serve.js"), Role::Foreign { .. }));
    }
}
