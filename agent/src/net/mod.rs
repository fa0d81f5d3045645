//! What every network output and input shares: addresses, TLS and clients.

#[cfg(feature = "http")]
pub mod http;
pub mod kafka;
mod login;
pub mod mqtt;
#[cfg(feature = "sql")]
pub mod sql;
mod tls;
mod url;

use std::error::Error;

pub use self::login::Login;
pub use self::tls::{PemFile, TlsSettings, crypto_provider};
pub use self::url::ServerUrl;

const LONGEST_EXPLANATION: usize = 600;

/// An error and its causes as one line, with the remedy for a TLS fault.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    let remedy = tls::remedy(&line);
    // It may quote a server at any length.
    line.truncate(line.floor_char_boundary(LONGEST_EXPLANATION));
    match remedy {
        Some(remedy) => format!("{line} ({remedy})"),
        None => line,
    }
}
