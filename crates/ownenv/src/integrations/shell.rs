//! Just enough of a shell's syntax to find the commands in a line. What it does not understand, it leaves out.

use std::ffi::OsString;

/// The simple commands of a line, in order, without the assignments and keywords before each. A subshell's
/// brackets stand as commands of their own.
pub(super) fn commands(line: &str) -> Vec<Vec<OsString>> {
    let (mut parts, mut start, mut quote) = (Vec::new(), 0, None);
    let mut characters = line.char_indices();
    let mut terminator = None;
    while let Some((at, character)) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => _ = characters.next(),
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            ('\'' | '"', None) => quote = Some(character),
            ('<', None) if line[at..].starts_with("<<") && !line[..at].ends_with('<') => {
                let word = line[at + 2..].trim_start_matches(['-', ' ', '\\', '\'', '"']);
                terminator = word.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|it| !it.is_empty());
            }
            (';' | '&' | '|' | '\n' | '(' | ')', None) => {
                parts.push(&line[start..at]);
                parts.extend(matches!(character, '(' | ')').then(|| &line[at..=at]));
                start = at + 1;
                // A here-document is text.
                if let Some(word) = terminator.take_if(|_| character == '\n') {
                    let mut text = line[start..].split_inclusive('\n').inspect(|text| start += text.len());
                    text.find(|text| text.trim() == word);
                    characters.by_ref().take(line[at + 1..start].chars().count()).for_each(drop);
                }
            }
            _ => {}
        }
    }
    parts.push(&line[start..]);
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
        assert_eq!(
            programs("cd 'a b' && CI=1 pytest -q | tail; (make test)"),
            ["cd", "pytest", "tail", "(", "make", ")"]
        );
        assert_eq!(programs("git commit -m \"x; pytest \\\" && jest\""), ["git"]);
        assert_eq!(programs("cat <<'EOF' | wc\npytest isn't\nEOF\njest <<< x\nls"), ["cat", "wc", "jest", "ls"]);
    }
}
