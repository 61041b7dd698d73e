//! TLS, beneath [`Net`](crate::Net).

mod certificates;
mod session;

pub use certificates::Certificates;
pub use session::{Scratch, Session};
