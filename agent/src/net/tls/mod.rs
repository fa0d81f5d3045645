//! The `tls:` block of a network output or input.

mod pem;
mod verifier;

use std::sync::Arc;

use millrace_model::settings::{Located, Problem};
use rustls::{ClientConfig, ConfigBuilder, WantsVerifier, crypto};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::pem::PemFile;
use self::verifier::{Trust, Verifier};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    /// A PEM file of the certificate authorities to trust. Default: those of the system.
    pub ca: Option<PemFile>,
    /// A PEM file with this gateway's certificate, for a server that asks for one.
    pub cert: Option<PemFile>,
    /// A PEM file with the unencrypted private key of `cert`.
    pub key: Option<PemFile>,
    /// `false` accepts any server, so that whoever is on the way can read and change the data.
    pub verify: bool,
}

impl Default for TlsSettings {
    fn default() -> Self {
        Self { ca: None, cert: None, key: None, verify: true }
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum exchange, but is small and builds everywhere"
)]
pub fn crypto_provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("ring has the default protocol versions")
}

/// For a plain URL, where reqwest would otherwise load the system's authorities, and need some.
#[cfg(feature = "http")]
pub(super) fn trusting_nobody() -> ClientConfig {
    builder().with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth()
}

impl TlsSettings {
    /// The settings for a URL that is `encrypted` or not. A `tls` block beside a plain URL is an
    /// error, since the user believes the link to be protected.
    pub fn for_url(
        block: Option<&Located<Self>>,
        encrypted: bool,
    ) -> Result<Option<Self>, Problem> {
        match block {
            Some(block) if !encrypted => Err(block.problem(
                "`tls` is set, but the URL is not an encrypted one",
                "use the encrypted scheme, such as https:// or mqtts://, or remove `tls`",
            )),
            Some(block) => Ok(Some(block.value.clone())),
            None => Ok(encrypted.then(Self::default)),
        }
    }

    pub fn client_config(&self) -> Result<ClientConfig, Problem> {
        let verifier = Verifier {
            trust: self.verify.then(|| Trust::in_authorities(self.ca.as_ref())).transpose()?,
            algorithms: crypto_provider().signature_verification_algorithms,
        };
        let builder = builder().dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        match (&self.cert, &self.key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(cert), Some(key)) => builder
                .with_client_auth_cert(cert.certificates()?, key.private_key()?)
                .map_err(|error| {
                    let cause = format!("`cert` and `key` cannot be used together: {error}");
                    key.origin.problem(cause, "name an X.509 v3 certificate and its own key")
                }),
            (Some(only), None) | (None, Some(only)) => Err(only.origin.problem(
                "a client certificate needs both `cert` and `key`",
                "add the other one; both may name the same file",
            )),
        }
    }
}

/// Goes by the message, because each client library wraps rustls's errors in its own way.
pub(super) fn remedy(message: &str) -> Option<&'static str> {
    const TRUST: &str = "name the server's certificate authority in `tls: {ca: FILE}`";
    const REMEDIES: [(&str, &str); 8] = [
        ("UnknownIssuer", TRUST),
        ("CaUsedAsEndEntity", TRUST),
        ("certificate: BadSignature", TRUST),
        ("not valid for name", "use a name from the server's certificate in the URL"),
        ("certificate expired", "renew the server's certificate, or set this gateway's clock"),
        ("not valid yet", "set this gateway's clock"),
        ("CertificateRequired", "the server asks for `tls: {cert: FILE, key: FILE}`"),
        ("InvalidContentType", "the server does not speak TLS on this port"),
    ];
    REMEDIES.into_iter().find(|(sign, _)| message.contains(sign)).map(|(_, remedy)| remedy)
}
