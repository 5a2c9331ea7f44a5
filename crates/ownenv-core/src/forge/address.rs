//! Which forge, where, and with which token.

use url::Url;

use crate::process::Cmd;
use crate::repo::Repo;
use crate::{Error, ErrorCode, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Gitea,
    GitHub,
    GitLab,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Gitea => "gitea",
            Self::GitHub => "github",
            Self::GitLab => "gitlab",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) kind: Kind,
    /// Where its pages are, without credentials or a final slash.
    pub(super) url: String,
    pub(super) host: String,
    /// `owner/name`. On GitLab the owner may have several parts.
    pub(super) slug: String,
}

/// A remote's address as a URL, also if it is written as `user@host:path`.
fn parse(remote: &str) -> Option<Url> {
    let short = || {
        remote
            .split_once(':')
            .filter(|(host, _)| !host.contains('/'))
            .map(|(host, path)| format!("ssh://{host}/{path}"))
    };
    let url = Url::parse(&if remote.contains("://") { remote.into() } else { short()? }).ok()?;
    url.host_str().is_some_and(|host| !host.is_empty()).then_some(url)
}

fn trimmed(path: &str) -> &str {
    path.trim_matches('/').trim_end_matches(".git")
}

/// The path of a remote's address, in lower case. It ends in the repository's `owner/name`.
pub(crate) fn slug_of(remote: &str) -> String {
    trimmed(parse(remote).as_ref().map_or(remote, Url::path)).to_lowercase()
}

impl Address {
    pub(super) fn of(repo: &Repo) -> Result<Option<Self>> {
        let settings = repo.settings()?;
        let kind = settings.get("ownenv.forge").map(|kind| kind.trim().to_lowercase());
        if kind.as_deref() == Some("none") {
            return Ok(None);
        }
        let Some(remote) = settings.remote()? else { return Ok(None) };
        let written = settings.get(&format!("remote.{remote}.url")).unwrap_or_default();
        let resolve = |url: &str| Self::resolve(url, kind.as_deref(), settings.get("ownenv.forgeurl"));
        // `url.<base>.insteadOf` may stand behind a short name.
        resolve(written).or_else(|_| resolve(&repo.git().args(["remote", "get-url", "--", remote]).text()?)).map(Some)
    }

    fn resolve(remote: &str, kind: Option<&str>, forge_url: Option<&str>) -> Result<Self> {
        let unusable =
            |message: String, remedy: &str| Error::new(ErrorCode::Config, message).fix(format!("git config {remedy}"));
        let parsed = parse(remote);
        let is_web = |url: &Url| ["http", "https"].contains(&url.scheme());
        let site = match (forge_url, &parsed) {
            (Some(given), _) => Url::parse(given.trim()).ok().filter(is_web).ok_or_else(|| {
                unusable("ownenv.forgeUrl is not an http or https address".into(), "--unset ownenv.forgeUrl")
            })?,
            (None, Some(url)) if is_web(url) => url.join("/").unwrap_or(url.clone()),
            (None, url) => {
                let host = url
                    .as_ref()
                    .and_then(Url::host_str)
                    .map(|host| host.trim_start_matches("ssh.").trim_start_matches("altssh."));
                host.and_then(|host| Url::parse(&format!("https://{host}")).ok()).ok_or_else(|| {
                    unusable(
                        "the remote is a directory, not a forge: set ownenv.forge to none, or set ownenv.forgeUrl"
                            .into(),
                        "ownenv.forge none",
                    )
                })?
            }
        };
        let host = site.host_str().unwrap_or_default().to_string();
        let kind = match (kind, &*host) {
            (Some("gitea" | "forgejo"), _) | (None, "codeberg.org" | "gitea.com") => Kind::Gitea,
            (Some("github"), _) | (None, "github.com") => Kind::GitHub,
            (None, host) if host.ends_with(".ghe.com") => Kind::GitHub,
            (Some("gitlab"), _) | (None, "gitlab.com") => Kind::GitLab,
            (Some(other), _) => {
                return Err(unusable(
                    format!("ownenv.forge is {other:?}, and not gitea, github, gitlab or none"),
                    "--unset ownenv.forge",
                ));
            }
            (None, host) => {
                let guess = ["github", "gitlab"].into_iter().find(|name| host.contains(name)).unwrap_or("gitea");
                let message = format!(
                    "the kind of forge at {host} is not known: set ownenv.forge to gitea, github, gitlab or none"
                );
                return Err(unusable(message, &format!("ownenv.forge {guess}")));
            }
        };
        let path = trimmed(parsed.as_ref().map_or(remote, Url::path));
        let mut prefix = site.path().trim_matches('/');
        let (above, slug) = match path.rmatch_indices('/').nth(1).filter(|_| kind != Kind::GitLab) {
            Some((at, _)) => (&path[..at], &path[at + 1..]),
            None => ("", path.strip_prefix(&format!("{prefix}/")).unwrap_or(path)),
        };
        // A forge may be served from a sub-path.
        if forge_url.is_none() && parsed.as_ref().is_some_and(is_web) {
            prefix = above;
        }
        let url = format!("{}/{prefix}", site.origin().ascii_serialization()).trim_end_matches('/').into();
        Ok(Self { kind, url, host, slug: slug.into() })
    }

    pub(super) fn token(&self) -> Option<String> {
        let is_hosted_github = self.host == "github.com" || self.host.ends_with(".ghe.com");
        let (variables, tool): (&[&str], &[&str]) = match self.kind {
            Kind::Gitea => (&["GITEA_TOKEN", "FORGEJO_TOKEN"], &[]),
            Kind::GitHub if is_hosted_github => (&["GH_TOKEN", "GITHUB_TOKEN"], &["gh", "auth", "token", "--hostname"]),
            Kind::GitHub => {
                (&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"], &["gh", "auth", "token", "--hostname"])
            }
            Kind::GitLab => (&["GITLAB_TOKEN"], &["glab", "config", "get", "token", "--host"]),
        };
        let usable = |token: String| Some(token.trim().to_string()).filter(|token| !token.is_empty());
        let from_tool = || usable(Cmd::new(tool.first()?).args(&tool[1..]).arg(&self.host).text().ok()?);
        ["OWNENV_FORGE_TOKEN"]
            .iter()
            .chain(variables)
            .find_map(|name| usable(std::env::var(name).ok()?))
            .or_else(from_tool)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(remote: &str, kind: Option<&str>, url: Option<&str>) -> String {
        Address::resolve(remote, kind, url)
            .map_or_else(|error| error.remedy.unwrap(), |it| format!("{} {} {}", it.kind.name(), it.url, it.slug))
    }

    #[test]
    fn the_forge_follows_from_the_remote() {
        assert_eq!(resolved("git@github.com:a/b.git", None, None), "github https://github.com a/b");
        assert_eq!(resolved("https://me:secret@gitlab.com/a/b/c.git/", None, None), "gitlab https://gitlab.com a/b/c");
        assert_eq!(resolved("ssh://git@codeberg.org:2222/a/b", None, None), "gitea https://codeberg.org a/b");
        assert_eq!(
            resolved("http://h.invalid:3000/git/a/b.git", Some("gitea"), None),
            "gitea http://h.invalid:3000/git a/b"
        );
        assert_eq!(
            resolved("https://h.invalid/lab/a/b/c", Some("gitlab"), Some("https://h.invalid/lab/")),
            "gitlab https://h.invalid/lab a/b/c"
        );
    }

    #[test]
    fn an_unknown_host_names_the_setting_to_make() {
        assert_eq!(resolved("git@gitlab.corp.invalid:a/b", None, None), "git config ownenv.forge gitlab");
        assert_eq!(resolved("/srv/git/b.git", None, None), "git config ownenv.forge none");
    }
}
