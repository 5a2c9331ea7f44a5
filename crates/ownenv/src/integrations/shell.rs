//! Just enough of a shell's syntax to find the commands in a line. What it does not understand, it leaves out.

use std::ffi::OsString;

/// The simple commands of a line, in order, without the assignments and keywords before each.
pub(super) fn commands(line: &str) -> Vec<Vec<OsString>> {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    let mut characters = line.char_indices();
    let mut end = line.len();
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => _ = characters.next(),
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            ('\'' | '"', None) => quote = Some(character),
            // A here-document is text.
            ('<', None) if line[at..].starts_with("<<") => {
                end = at;
                break;
            }
            (';' | '&' | '|' | '\n' | '(' | ')', None) => {
                parts.push(&line[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&line[start..end]);
    let is_prefix =
        |word: &String| word.contains('=') || ["if", "then", "else", "do", "!", "{"].contains(&word.as_str());
    let words =
        |part: &str| shlex::split(part).unwrap_or_default().into_iter().skip_while(is_prefix).map(Into::into).collect();
    parts.into_iter().map(words).filter(|words: &Vec<_>| !words.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn quoted_text_is_no_command() {
        let programs = |line| super::commands(line).into_iter().map(|words| words[0].clone()).collect::<Vec<_>>();
        assert_eq!(programs("cd 'a b' && CI=1 pytest -q | tail; (make test)"), ["cd", "pytest", "tail", "make"]);
        assert_eq!(programs("git commit -m \"x; pytest \\\" && jest\""), ["git"]);
        assert_eq!(programs("cat > notes <<EOF\npytest\nEOF"), ["cat"]);
    }
}
