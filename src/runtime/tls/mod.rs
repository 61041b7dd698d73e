//! TLS, beneath [`Net`](crate::Net).

mod certificates;
mod session;
mod shared;

pub use certificates::Certificates;
pub use session::{Scratch, Session};
pub use shared::Tls;
