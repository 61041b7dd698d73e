//! The rules that a run can break.

use std::fmt;

/// One promise of the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum Rule {
    #[error("no value is served at or after its deadline")]
    ServedLate,
    #[error("no value is served after it was replaced, deleted or flushed")]
    ServedRemoved,
    #[error("every miss has a cause, and eviction is one only when memory is short")]
    MissWithoutCause,
    #[error("a CAS token grows with every write, and otherwise stays the same")]
    Token,
    #[error("every reply is one that the model allows")]
    Reply,
    #[error("replies are well formed, and each answers a request")]
    Framing,
    #[error("a connection is closed when there is a reason, and only then")]
    Closing,
    #[error("memory stays within its bounds, and the store passes its integrity walk")]
    Integrity,
    #[error("stats adds up")]
    Stats,
    #[error("the server answers every client that keeps up, and sleeps when it has no work")]
    Liveness,
    #[error("the server stops when asked, and starts from any file that it wrote")]
    Restart,
    #[error("nothing panics")]
    Panic,
}

/// A broken rule, with the evidence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What was broken.
    pub rule: Rule,
    /// What happened, in lines.
    pub evidence: String,
}

pub(crate) type Checked<T = ()> = Result<T, Failure>;

impl Rule {
    pub(crate) fn broken(self, evidence: impl Into<String>) -> Failure {
        Failure { rule: self, evidence: evidence.into() }
    }

    pub(crate) fn require(self, holds: bool, evidence: impl FnOnce() -> String) -> Checked {
        if holds { Ok(()) } else { Err(self.broken(evidence())) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "broken rule: {}", self.rule)?;
        self.evidence.lines().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// Shows bytes on one line, with the middle of long ones left out.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    let bytes = bytes.strip_suffix(b"\r\n").unwrap_or(bytes);
    match bytes.len() {
        ..=100 => bytes.escape_ascii().to_string(),
        length => {
            let (start, end) = (bytes[..50].escape_ascii(), bytes[length - 20..].escape_ascii());
            format!("{start}[{} bytes]{end}", length - 70)
        }
    }
}
