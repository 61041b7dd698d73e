//! Who may use the cache.

use subtle::{Choice, ConstantTimeEq};

use super::{Cache, Call, Flow, Outcome};
use crate::protocol::{CREDENTIALS_BYTES, Credentials, Failure};

/// The longest `user:password`. SASL may send the user twice, and that must fit too.
const ENTRY_BYTES: usize = CREDENTIALS_BYTES / 2;

/// The entries of a login file.
pub struct Logins(Vec<Entry>);

/// `user:password`, padded so that comparing two takes the same time whatever their lengths.
struct Entry {
    words: [u64; ENTRY_BYTES / 8],
    user_len: usize,
    len: usize,
}

/// Why a login file cannot be used. No message quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum LoginsError {
    #[error("the file has no user:password line")]
    Empty,
    #[error("the file is in UTF-16; save it as UTF-8")]
    Utf16,
    #[error("line {0} is not user:password")]
    Malformed(usize),
    #[error("line {0} has a space in its user, which a text client cannot send")]
    SpaceInUser(usize),
    #[error("line {0} is over {ENTRY_BYTES} bytes")]
    TooLong(usize),
}

impl Entry {
    fn new(Credentials { user, password }: Credentials<'_>) -> Option<Self> {
        let text = [user, b":", password].concat();
        let mut words = [0; ENTRY_BYTES / 8];
        bytemuck::bytes_of_mut(&mut words).get_mut(..text.len())?.copy_from_slice(&text);
        Some(Self { words, user_len: user.len(), len: text.len() })
    }

    fn matches(&self, other: &Self) -> Choice {
        self.words.ct_eq(&other.words)
            & self.user_len.ct_eq(&other.user_len)
            & self.len.ct_eq(&other.len)
    }
}

impl Logins {
    /// Reads `user:password` lines. Blank lines, lines that start with `#`, and white space around
    /// a line are ignored.
    pub fn parse(file: &[u8]) -> Result<Self, LoginsError> {
        if file.starts_with(b"\xff\xfe") || file.starts_with(b"\xfe\xff") {
            return Err(LoginsError::Utf16);
        }
        let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
        let lines = file.split(|&byte| byte == b'\n').zip(1..);
        let lines = lines.flat_map(|(line, number)| {
            line.split(|&byte| byte == b'\r').map(move |line| (line.trim_ascii(), number))
        });
        let entries =
            lines.filter(|(line, _)| !matches!(line, [] | [b'#', ..])).map(|(line, number)| {
                let colon =
                    memchr::memchr(b':', line).filter(|&colon| colon > 0 && colon + 1 < line.len());
                let colon = colon.ok_or(LoginsError::Malformed(number))?;
                let (user, password) = (&line[..colon], &line[colon + 1..]);
                if user.contains(&b' ') {
                    return Err(LoginsError::SpaceInUser(number));
                }
                Entry::new(Credentials { user, password }).ok_or(LoginsError::TooLong(number))
            });
        let entries: Vec<_> = entries.collect::<Result<_, _>>()?;
        if entries.is_empty() { Err(LoginsError::Empty) } else { Ok(Self(entries)) }
    }

    fn admit(&self, credentials: Credentials<'_>) -> bool {
        Entry::new(credentials).is_some_and(|offered| {
            self.0
                .iter()
                .fold(Choice::from(0), |found, entry| found | entry.matches(&offered))
                .into()
        })
    }
}

impl Cache {
    pub(super) fn log_in(
        &mut self,
        call: &mut Call<'_>,
        credentials: Option<Credentials<'_>>,
    ) -> Outcome {
        // Clients that have credentials take "unknown command" to mean that none are needed.
        let logins = self.logins.as_ref().ok_or(Failure::UnknownCommand)?;
        self.stats.auth_cmds += 1;
        if credentials.is_some_and(|credentials| logins.admit(credentials)) {
            return call.done().map(|_| Flow::LogIn);
        }
        self.stats.auth_errors += 1;
        log::debug!("a login failed, from {:?}", call.session.peer);
        Err(if credentials.is_some() { Failure::WrongLogin } else { Failure::MalformedLogin })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(file: &str, user: &str, password: &str) -> bool {
        let credentials = Credentials { user: user.as_bytes(), password: password.as_bytes() };
        Logins::parse(file.as_bytes()).unwrap().admit(credentials)
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        for file in ["a:b\nc:d:e f\n", "\u{feff}a:b\r\n\r\n# staff\r\n c:d:e f ", "a:b\rc:d:e f\r"]
        {
            assert!(admits(file, "a", "b") && admits(file, "c", "d:e f"), "{file:?}");
        }
    }

    #[test]
    fn only_an_exact_entry_is_admitted() {
        for (user, password) in [("a", "b"), ("a:b", "c"), ("a", "b:c\0"), ("d", "b:c"), ("", "")] {
            assert!(!admits("a:b:c\nd:e", user, password), "{user:?} {password:?}");
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_line() {
        let error = |file: &[u8]| Logins::parse(file).err();
        assert_eq!(error(b"\n# nobody\n"), Some(LoginsError::Empty));
        assert_eq!(error(b"a:b\nc\n"), Some(LoginsError::Malformed(2)));
        assert_eq!(error(b"a:\n"), Some(LoginsError::Malformed(1)));
        assert_eq!(error(b"a :b\n"), Some(LoginsError::SpaceInUser(1)));
        assert_eq!(error(b"\xff\xfea\0:\0b\0"), Some(LoginsError::Utf16));
        assert_eq!(error(&b"a:".repeat(300)), Some(LoginsError::TooLong(1)));
    }
}
