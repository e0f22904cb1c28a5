//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::Certificate;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};

use crate::{Error, Result};

/// As `sslrootcert`: the authorities that the operating system trusts.
const SYSTEM: &str = "system";

#[derive(Clone)]
pub(super) struct TlsOptions {
    mode: Option<String>,
    roots: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    /// Where libpq looks when no `sslrootcert` is given.
    default_roots: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl Mode {
    /// The driver only decides whether to use TLS. What is verified is up to [`Verifier`].
    pub fn for_driver(self) -> SslMode {
        match self {
            Self::Disable => SslMode::Disable,
            Self::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }
}

impl TlsOptions {
    pub fn from_variables(variable: &dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            mode: variable("PGSSLMODE"),
            roots: variable("PGSSLROOTCERT"),
            certificate: variable("PGSSLCERT"),
            key: variable("PGSSLKEY"),
            default_roots: variable("HOME").map(|home| Path::new(&home).join(".postgresql/root.crt")),
        }
    }

    /// The setting that a URL's parameter gives, if it is one of these.
    pub fn parameter(&mut self, name: &str) -> Option<&mut Option<String>> {
        match name {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.roots),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }

    pub fn mode(&self) -> Result<Mode, &'static str> {
        if self.certificate.is_some() != self.key.is_some() {
            return Err("sslcert and sslkey go together");
        }
        match (self.mode.as_deref(), self.roots.as_deref()) {
            (Some("verify-full"), _) | (None, Some(SYSTEM)) => Ok(Mode::VerifyFull),
            // Anyone can get a certificate from a public authority, so one proves nothing without its name.
            (_, Some(SYSTEM)) => Err("sslrootcert=system needs sslmode=verify-full"),
            (Some("verify-ca"), _) => Ok(Mode::VerifyCa),
            (Some("require"), _) => Ok(Mode::Require),
            (None | Some("allow" | "prefer"), _) => Ok(Mode::Prefer),
            (Some("disable"), _) => Ok(Mode::Disable),
            _ => Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
        }
    }

    /// The files are read for each connection, so renewed certificates need no restart.
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let mode = self.mode().map_err(|cause| Error::BadUrl(cause.to_owned()))?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with only a C compiler")]
        let provider = Arc::new(crypto::ring::default_provider());
        let verifier = Verifier {
            trust: self.trusted(mode)?.map(Trust::new),
            checks_name: mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let unusable = |error: rustls::Error| Error::Tls(error.to_string());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) if mode != Mode::Disable => {
                // The parser's own message may quote a line of the key.
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|_| Error::Tls(format!("cannot read an unencrypted private key from {key}")))?;
                builder.with_client_auth_cert(read_certificates(Path::new(certificate))?, key).map_err(unusable)?
            }
            _ => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// `None` if any certificate will do. As in libpq, a file of authorities is used even by the weaker modes.
    fn trusted(&self, mode: Mode) -> Result<Option<Vec<CertificateDer<'static>>>> {
        let default = self.default_roots.as_deref().filter(|file| file.exists());
        match (self.roots.as_deref(), default, mode) {
            (_, _, Mode::Disable) | (None, _, Mode::Prefer) | (None, None, Mode::Require) => Ok(None),
            (Some(SYSTEM), ..) | (None, None, Mode::VerifyFull) => {
                Ok(Some(rustls_native_certs::load_native_certs().certs))
            }
            (Some(file), ..) => read_certificates(Path::new(file)).map(Some),
            (None, Some(file), _) => read_certificates(file).map(Some),
            (None, None, Mode::VerifyCa) => Err(Error::Tls("sslmode=verify-ca needs sslrootcert".to_owned())),
        }
    }
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => {
            Err(Error::Tls(format!("{} holds no PEM certificate", file.display())))
        }
        read => read.map_err(|error| Error::Tls(format!("cannot read {}: {error}", file.display()))),
    }
}

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, anchors }
    }
}

/// Checks as much as the mode asks for. It takes the certificates that PostgreSQL's manual has people make, which the
/// web's rules refuse: one that is its own authority, and one with only a common name.
#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

fn decode(certificate: &CertificateDer) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

fn has_only_common_name(certificate: &Certificate, name: &str) -> bool {
    let fields = &certificate.tbs_certificate;
    let mut subject = fields.subject.0.iter().flat_map(|names| names.0.iter());
    fields.extensions.iter().flatten().all(|extension| extension.extn_id != rfc5280::ID_CE_SUBJECT_ALT_NAME)
        && subject.any(|part| part.oid == rfc4519::CN && part.value.value().eq_ignore_ascii_case(name.as_bytes()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        if trust.certificates.iter().any(|trusted| trusted == certificate) {
            let validity = decode(certificate)?.tbs_certificate.validity;
            if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
                return Err(CertificateError::NotValidYet.into());
            } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &trust.anchors, intermediates, now, algorithms)?;
        }
        if self.checks_name && !decode(certificate).is_ok_and(|found| has_only_common_name(&found, &name.to_str())) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    /// By the bare key, so that a mode which verifies nothing also works with a certificate of X.509 version 1.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms);
        }
        let key = decode(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
