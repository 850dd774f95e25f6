//! Keeps database passwords out of messages, reports and the process list.

use std::ops::Range;
use std::os::unix::fs::FileExt;

const SCHEMES: [&str; 2] = ["postgresql://", "postgres://"];

pub fn is_url(text: &str) -> bool {
    SCHEMES.iter().any(|scheme| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

/// ogr2ogr's `PG:` form, another scheme, or a URL with its start mangled. Such text must not become a path.
pub fn is_mistyped_url(text: &str) -> bool {
    let (lower, first_part) = (text.to_ascii_lowercase(), text.split('/').next().unwrap_or_default());
    let has_login = first_part.split_once(':').is_some_and(|(_, rest)| rest.contains('@'));
    lower.starts_with("pg:")
        || has_login
        || (lower.starts_with("postg") && (lower.contains(":/") || lower.contains("//")))
}

/// Where the passwords are in one URL, or in text that ends with one. People do not escape them, so this errs on the long side.
fn passwords(url: &str) -> Vec<Range<usize>> {
    let in_user = url.find("://").and_then(|scheme| Some(scheme + 4 + url[scheme + 3..].find(':')?..url.rfind('@')?));
    let lower = url.to_ascii_lowercase();
    let in_option = lower.match_indices("password=").map(|(at, key)| {
        let start = at + key.len();
        start..url[start..].find('&').or(url[start..].rfind('#')).map_or(url.len(), |length| start + length)
    });
    in_user.into_iter().chain(in_option).filter(|range| !range.is_empty()).collect()
}

pub fn masked_url(url: &str) -> String {
    let (passwords, mut masked) = (passwords(url), String::new());
    for (at, letter) in url.char_indices() {
        match passwords.iter().any(|range| range.contains(&at)) {
            false => masked.push(letter),
            true if masked.ends_with("***") => {}
            true => masked.push_str("***"),
        }
    }
    masked
}

/// Masks any text that may quote the user: a line of a pipeline file, or an argument.
pub fn masked(text: &str) -> String {
    let line = |line: &str| {
        let starts: Vec<usize> = line.match_indices("://").map(|(at, _)| at).chain([line.len()]).collect();
        let urls = starts.windows(2).map(|pair| &line[pair[0]..pair[1]]);
        // In `://host:5432/db: no row for a@b`, neither is a password.
        let has_port = |url: &str| {
            let after_colon = url[3..].split_once(':').map_or("", |(_, rest)| rest);
            after_colon.starts_with(char::is_numeric)
                && after_colon.trim_start_matches(char::is_numeric).starts_with('/')
        };
        let mask = |url: &str| match url.find('/').filter(|_| has_port(url)).and(url[3..].find('/')) {
            Some(path) => url[..3 + path].to_owned() + &masked_url(&url[3 + path..]),
            None => masked_url(url),
        };
        masked_setting(&line[..starts[0]]) + &urls.map(mask).collect::<String>()
    };
    text.split_inclusive('\n')
        .map(|it| line(it.trim_end_matches('\n')) + if it.ends_with('\n') { "\n" } else { "" })
        .collect()
}

/// `db_password = "x"` in a pipeline's parameters, `password=x` in an argument, or `me:x@host` without its scheme.
fn masked_setting(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let value = |(at, word): (usize, &str)| {
        let rest = text[at + word.len()..].trim_start().strip_prefix('=')?;
        Some(text.len() - rest.trim_start().len())
    };
    let text = lower
        .match_indices("password")
        .find_map(value)
        .map_or(text.to_owned(), |start| format!("{}***", &text[..start]));
    let login =
        |word: &str| match word.rsplit_once('@').and_then(|(login, host)| Some((login.rsplit_once(':')?.0, host))) {
            Some((user, host)) => format!("{user}:***@{host}"),
            None => word.to_owned(),
        };
    text.split(' ').map(login).collect::<Vec<_>>().join(" ")
}

/// Overwrites this process's own arguments where they hold a password, on Linux. Read them first.
pub fn hide_from_process_list() -> Option<()> {
    let arguments = std::fs::read("/proc/self/cmdline").ok()?;
    let blank = |argument: &[u8]| {
        let text = String::from_utf8_lossy(argument);
        let mut shown = Some(masked(&text)).filter(|it| *it != text).map_or(argument.to_vec(), String::into_bytes);
        shown.resize(argument.len(), b' ');
        shown
    };
    let hidden = arguments.split(|byte| *byte == 0).map(blank).collect::<Vec<_>>().join(&0);
    if hidden == arguments {
        return None;
    }
    // In proc(5), `arg_start` is field 48, and the name that may hold spaces is field 2.
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let start = status.rsplit_once(')')?.1.split_whitespace().nth(45)?.parse().ok()?;
    std::fs::File::options().write(true).open("/proc/self/mem").ok()?.write_all_at(&hidden, start).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_however_they_are_written() {
        let cases = [
            (
                "7 │ dataset = 'postgresql://me:p@ss #/w@db:5432/gis#t'\n",
                "7 │ dataset = 'postgresql://me:***@db:5432/gis#t'\n",
            ),
            (
                "postgres://db:5432/gis?Password=abc&sslmode=require",
                "postgres://db:5432/gis?Password=***&sslmode=require",
            ),
            ("postgresql://a:x@h/d and postgresql://b:y@h/d", "postgresql://a:***@h/d and postgresql://b:***@h/d"),
            ("dataset = 'postgresql:/me:x@db/gis'", "dataset = 'postgresql:/me:***@db/gis'"),
            ("2 │ db_password = abc", "2 │ db_password = ***"),
            ("postgresql://db:5432/gis#t: no a@b", "postgresql://db:5432/gis#t: no a@b"),
            ("postgresql://me@db:5432/gis#t: no a@b", "postgresql://me@db:5432/gis#t: no a@b"),
        ];
        cases.iter().for_each(|(text, expected)| assert_eq!(masked(text), *expected));
    }
}
