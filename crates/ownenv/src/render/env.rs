//! `env`, as a script for a shell to evaluate.

use std::ffi::OsStr;

use ownenv_core::env::EnvReport;
use ownenv_core::text;

use crate::args::Shell;

/// Without `shell`, it is for the user's own.
pub(crate) fn script(report: &EnvReport, shell: Option<Shell>) -> String {
    let is_fish = shell.map_or_else(
        || std::env::var("SHELL").is_ok_and(|shell| shell.ends_with("fish")),
        |shell| shell == Shell::Fish,
    );
    let unset =
        report.unset.iter().map(|name| if is_fish { format!("set -e {name};\n") } else { format!("unset {name};\n") });
    let set = report.variables.iter().map(|(name, value)| match is_fish {
        true => format!("set -gx {name} {};\n", quote_for_fish(value)),
        false => format!("export {name}={};\n", text::quote(value)),
    });
    // A POSIX shell remembers where it found each command.
    unset.chain(set).chain((!is_fish).then(|| "hash -r 2>/dev/null || :\n".into())).collect()
}

fn quote_for_fish(value: &OsStr) -> String {
    let spelling = |byte: &u8| match byte {
        b'\'' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("'\\X{byte:02x}'"),
    };
    format!("'{}'", value.as_encoded_bytes().iter().map(spelling).collect::<String>())
}
