//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum, ValueHint};
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use ownenv_core::provision::Additions;
use ownenv_core::run::WitnessChoice;
use ownenv_core::{Kind, Period, Repo, lease};

use crate::integrations::agents::Agent;

/// Every git worktree owns its environment, and a green run proves that it ran that worktree's code
#[derive(Debug, Parser)]
#[command(name = "ownenv", version, max_term_width = 100, after_help = crate::exit::HELP)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    pub(crate) global: Global,
}

#[derive(Debug, Args)]
pub(crate) struct Global {
    /// Act as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) dir: Option<PathBuf>,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Say only what is wrong
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub(crate) quiet: bool,
    /// Show every step and every reason
    #[arg(short, long, global = true)]
    pub(crate) verbose: bool,
    /// When to use colours
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub(crate) color: ColorChoice,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Create a worktree and its environment, and print its path
    New(New),
    /// Build or repair a worktree's own environments
    Sync {
        /// A path or a branch [default: the current worktree]
        #[arg(add = worktrees())]
        worktree: Option<OsString>,
        /// Delete the environments first
        #[arg(long)]
        recreate: bool,
        /// Also install this extra, now and in every later sync of this worktree
        #[arg(long, value_name = "NAME")]
        extra: Vec<String>,
        /// Also install this dependency group, now and in every later sync of this worktree
        #[arg(long, value_name = "NAME")]
        group: Vec<String>,
        /// Vouch for the code of a fork's pull request
        #[arg(long)]
        trust: bool,
        #[command(flatten)]
        more: More,
    },
    /// Run a command in this worktree's environment, and prove whose code it ran
    Run {
        /// Run only the test with this id, and record no receipt
        #[arg(long, value_name = "ID")]
        only: Vec<String>,
        #[command(flatten)]
        test: Test,
    },
    /// Check that every worktree owns a sound environment, offline
    Check {
        /// Paths or branches [default: all]
        #[arg(value_name = "WORKTREE", add = worktrees())]
        worktrees: Vec<OsString>,
        /// Hardlink missing vendored files from the primary checkout
        #[arg(long)]
        fix_wheels: bool,
        /// Also compare installed files with their packages' RECORD
        #[arg(long)]
        deep: bool,
    },
    /// Explain one worktree: its tools, interpreter, imports, witness and forge
    Doctor {
        /// A path or a branch [default: the current worktree]
        #[arg(add = worktrees())]
        worktree: Option<OsString>,
    },
    /// Run the tests here and on a real baseline, and compare the results
    Diff {
        /// The baseline [default: the merge base with the base branch]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
        /// Accept tests that ran on the baseline and are absent or skipped here
        #[arg(long)]
        allow_missing: bool,
        /// Keep the baseline's results, and use those kept for the same commit, command and environment
        #[arg(long)]
        reuse_baseline: bool,
        /// Run both sides at once
        #[arg(long, conflicts_with = "reuse_baseline")]
        parallel: bool,
        /// Be the process that runs the baseline for --parallel
        #[arg(long, hide = true)]
        baseline_side: bool,
        #[command(flatten)]
        test: Test,
    },
    /// Ask whether exactly this content has a proven, passing run
    Verify {
        /// Ask the remote for a run that a trusted key has signed, on any machine
        #[arg(long)]
        remote: bool,
        /// Print a block for a pull request
        #[arg(long, conflicts_with = "json")]
        markdown: bool,
        /// [default: the test command]
        #[arg(value_name = "CMD", trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Sign HEAD's receipt, push it to the remote, and set the forge's commit status
    Attest {
        /// Take the signed receipts of this content and command off the remote
        #[arg(long)]
        withdraw: bool,
        /// Sign even if the run read code that git ignores
        #[arg(long, conflicts_with = "withdraw")]
        allow_ignored: bool,
        /// [default: the test command]
        #[arg(value_name = "CMD", trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Print a worktree's activation, ports and [env] values, for eval, direnv or mise
    Env {
        /// A path or a branch [default: the current worktree]
        #[arg(add = worktrees())]
        worktree: Option<OsString>,
        /// Whose syntax to use [default: that of $SHELL]
        #[arg(long)]
        shell: Option<Shell>,
    },
    /// Show every worktree: who holds it, and whether it is ready and proven
    Status {
        /// Add the disk that removing each one would free
        #[arg(long)]
        size: bool,
    },
    /// Show which worktrees can go, and what keeps the others
    Audit {
        /// Only the worktrees of this pull request
        #[arg(long, value_name = "N")]
        pr: Option<u64>,
        /// Ask neither the forge nor the remote
        #[arg(long)]
        offline: bool,
    },
    /// Remove the worktrees that are finished, undoably
    Prune {
        /// Paths or branches [default: all]
        #[arg(value_name = "WORKTREE", add = worktrees())]
        worktrees: Vec<OsString>,
        /// Only the worktrees of this pull request
        #[arg(long, value_name = "N")]
        pr: Option<u64>,
        /// Only show the plan
        #[arg(long)]
        dry_run: bool,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Also delete the remote branch, if it still has the head that landed
        #[arg(long)]
        delete_remote: bool,
    },
    /// Remove one worktree, finished or not, undoably; an unlanded branch is kept
    Remove {
        /// A path or a branch
        #[arg(add = worktrees())]
        worktree: OsString,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Undo a removal
    Restore {
        /// [default: the latest removal]
        #[arg(value_name = "ID|BRANCH")]
        name: Option<String>,
        /// Show what is kept, its size and until when
        #[arg(long, conflicts_with = "name")]
        list: bool,
    },
    /// Claim a worktree or an issue for a while, so that nothing removes it
    #[command(subcommand)]
    Lease(Lease),
    /// Write ownenv.toml, and the guards and hooks that are asked for
    Init(Init),
    /// Answer a hook of git or of a coding agent
    Hook {
        event: Event,
        /// Whose hook it is
        #[arg(long, default_value = "claude")]
        agent: Agent,
    },
    /// Serve the Model Context Protocol on stdin and stdout
    Mcp,
    /// Print the script that sets up completion in a shell
    Completions {
        #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
        shell: String,
    },
    /// Write the man pages and JSON Schemas into DIR/man and DIR/schemas
    #[command(hide = true)]
    Generate {
        #[arg(value_name = "DIR")]
        into: PathBuf,
    },
}

#[derive(Debug, Args)]
pub(crate) struct New {
    /// A new, local or remote branch
    #[arg(required_unless_present = "pr")]
    pub(crate) branch: Option<String>,
    /// Where a new branch starts [default: HEAD]
    #[arg(long, value_name = "REV")]
    pub(crate) from: Option<String>,
    /// [default: ../<repo>.worktrees/<branch>]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) path: Option<PathBuf>,
    /// The issue that it is for
    #[arg(long, value_name = "N")]
    pub(crate) issue: Option<u64>,
    /// issue_work ends with a merge; review, conflict_fix and baseline end with age
    #[arg(long)]
    pub(crate) kind: Option<Kind>,
    /// Build no environment
    #[arg(long)]
    pub(crate) no_sync: bool,
    /// Make a review worktree of this pull request
    #[arg(long, value_name = "N", conflicts_with_all = ["branch", "from"])]
    pub(crate) pr: Option<u64>,
    /// Install and run its code even if it comes from a fork
    #[arg(long, conflicts_with = "branch")]
    pub(crate) trust: bool,
    #[command(flatten)]
    pub(crate) more: More,
}

#[derive(Debug, Args)]
pub(crate) struct More {
    /// Install every extra, now and in every later sync of this worktree
    #[arg(long)]
    all_extras: bool,
    /// Install every dependency group, likewise
    #[arg(long)]
    all_groups: bool,
    /// Also install this Python package, likewise
    #[arg(long, value_name = "PACKAGE")]
    with: Vec<String>,
}

impl From<More> for Additions {
    fn from(more: More) -> Self {
        let mut additions = Self::default();
        (additions.all_extras, additions.all_groups, additions.packages) =
            (more.all_extras, more.all_groups, more.with);
        additions
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Shell {
    #[value(alias = "sh")]
    Bash,
    Zsh,
    Fish,
}

#[derive(Debug, Args)]
pub(crate) struct Test {
    /// What watches the command
    #[arg(long, default_value = "auto")]
    pub(crate) witness: Witness,
    /// Read the results from the JUnit report, or directory of them, that CMD writes
    #[arg(long, value_name = "PATH")]
    pub(crate) junit: Option<PathBuf>,
    /// [default: `test` in ownenv.toml, or the project's own test command]
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Witness {
    Auto,
    Kernel,
    Runtime,
}

impl From<Witness> for WitnessChoice {
    fn from(witness: Witness) -> Self {
        match witness {
            Witness::Auto => Self::Auto,
            Witness::Kernel => Self::Kernel,
            Witness::Runtime => Self::Runtime,
        }
    }
}

#[derive(Debug, Subcommand)]
pub(crate) enum Lease {
    /// Take a claim that nobody else holds
    Acquire(Claim),
    /// Extend your claim
    Renew(Claim),
    /// Give up your claim
    Release(Claim),
    /// Show the claims that have not expired
    List,
}

#[derive(Debug, Args)]
pub(crate) struct Claim {
    /// A path or a branch [default: the current worktree]
    #[arg(add = worktrees())]
    worktree: Option<OsString>,
    /// Lock every worktree of this issue
    #[arg(long, value_name = "N", conflicts_with = "worktree")]
    issue: Option<u64>,
    /// Who holds the claim
    #[arg(long, value_name = "NAME")]
    pub(crate) owner: String,
    /// How long it lasts
    #[arg(long, default_value = DEFAULT_TTL)]
    pub(crate) ttl: Period,
}

pub(crate) const DEFAULT_TTL: &str = "2h";

impl Claim {
    pub(crate) fn target(&self) -> lease::Target {
        self.issue.map_or_else(|| lease::Target::Worktree(self.worktree.clone()), lease::Target::Issue)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// Add a tracked file that stops a bare pytest from testing another checkout
    #[arg(long)]
    pub(crate) pytest_guard: bool,
    /// Set up a coding agent
    #[arg(long)]
    pub(crate) agent: Vec<Agent>,
    /// Have Claude Code or Codex ask `verify` before it stops
    #[arg(long, requires = "agent")]
    pub(crate) stop_hook: bool,
    /// Have a plain `git worktree add` build the environment
    #[arg(long)]
    pub(crate) git_hooks: bool,
    /// Add your signing key to .ownenv/allowed_signers, for `verify --remote`
    #[arg(long)]
    pub(crate) signer: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum Event {
    #[value(alias = "WorktreeCreate")]
    WorktreeCreate,
    #[value(alias = "WorktreeRemove")]
    WorktreeRemove,
    #[value(alias = "SessionStart")]
    SessionStart,
    #[value(alias = "PreToolUse")]
    PreToolUse,
    #[value(alias = "Stop")]
    Stop,
    PostCheckout,
}

fn worktrees() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let names = Repo::open(".".as_ref()).map(|repo| repo.worktree_names()).unwrap_or_default();
        names.into_iter().map(CompletionCandidate::new).collect::<Vec<_>>()
    })
}
