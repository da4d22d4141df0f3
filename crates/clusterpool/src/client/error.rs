//! What can go wrong with a claim, in one plain sentence each.

use std::error::Error;

use kube::client::AuthError;

use crate::error::{describe, shorten};

/// Why a claim did not give a cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClaimError {
    /// A request failed.
    #[error("{}", sentence(.0))]
    Api(Box<kube::Error>),
    /// The name is not one that a claim can have.
    #[error("{0:?} is not a valid name for a claim")]
    InvalidName(String),
    /// The claim does not exist: it was released, or it expired.
    #[error("claim {0} does not exist; it may have expired or been released")]
    Gone(String),
    /// The claim's cluster is gone, and it will get no other.
    #[error("claim {0} has lost its cluster")]
    Lost(String),
    /// The cluster's kubeconfig is missing or unsafe.
    #[error("the cluster's kubeconfig can't be used: {0}")]
    Kubeconfig(String),
    /// The claim has no cluster yet, and so no expiry to move.
    #[error("claim {0} has no cluster yet, so it has no expiry to move")]
    Pending(String),
    /// The claim's cluster was not put to sleep, or was not woken.
    #[error("claim {claim} cannot {verb}: {cause}")]
    #[non_exhaustive]
    PowerRefused {
        /// The claim's name.
        claim: String,
        /// `sleep` or `wake`.
        verb: &'static str,
        /// Why not.
        cause: String,
    },
}

impl From<kube::Error> for ClaimError {
    fn from(error: kube::Error) -> Self {
        Self::Api(Box::new(error))
    }
}

impl ClaimError {
    /// The HTTP status, if the API server answered.
    pub(super) fn code(&self) -> Option<u16> {
        let Self::Api(error) = self else { return None };
        if let kube::Error::Api(status) = &**error { Some(status.code) } else { None }
    }

    /// Whether a strict write was refused because the CRD lacks this field of the spec.
    pub(super) fn is_unknown_field(&self, field: &str) -> bool {
        let Self::Api(error) = self else { return false };
        matches!(&**error, kube::Error::Api(status) if status.message.contains(&format!("unknown field \"spec.{field}\"")))
    }

    /// Whether the request may have taken effect all the same.
    pub(super) fn leaves_doubt(&self) -> bool {
        let Self::Api(error) = self else { return false };
        let never_left =
            find::<std::io::Error>(error).is_some_and(|io| io.kind() == std::io::ErrorKind::ConnectionRefused);
        self.code().map_or(!never_left, |code| code >= 500)
    }
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some::<&(dyn Error + 'static)>(error), |&error| error.source())
}

fn find<E: Error + 'static>(error: &kube::Error) -> Option<&E> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// A failed request on one line, without kube's wrappers and debug dumps.
pub(super) fn sentence(error: &kube::Error) -> String {
    let text = match (error, find::<AuthError>(error)) {
        (kube::Error::Api(status), _) => refusal(status.code, &status.message),
        (_, Some(AuthError::AuthExecRun { cmd, out })) => {
            let said = String::from_utf8_lossy(&out.stderr);
            let said = said.trim().lines().last().map(|line| format!(": {line}")).unwrap_or_default();
            format!("the credential plugin {cmd} failed ({}){said}", out.status)
        }
        (_, Some(AuthError::AuthExecStart(cause))) => format!("cannot run the credential plugin: {cause}"),
        (_, Some(AuthError::AuthExecParse(_))) => "the credential plugin did not print an ExecCredential".into(),
        (_, Some(other)) => describe(other),
        // kube's text has the whole URL, password and all.
        (kube::Error::ProxyProtocolUnsupported { .. }, _) => "a proxy must be http, https or socks5".into(),
        (kube::Error::TlsRequired, _) => {
            "this program was built with no TLS; turn on clusterpool's feature ring, aws-lc-rs or openssl-tls".into()
        }
        // By its text, because kube has a variant for rustls only when it is built with rustls.
        _ if describe(error).contains("UnsupportedCertVersion") => {
            "a certificate is X.509 version 1, which is not supported; issue it again as version 3, with an extension \
             such as extendedKeyUsage=clientAuth"
                .into()
        }
        _ if describe(error).contains("CaUsedAsEndEntity") => {
            "the server's certificate is marked as a certificate authority (CA:TRUE), which is not supported; give the \
             server a certificate with CA:FALSE, which may be self-signed"
                .into()
        }
        (kube::Error::Service(_) | kube::Error::HyperError(_), _) => {
            causes(error).last().map(ToString::to_string).unwrap_or_default()
        }
        _ => describe(error),
    };
    shorten(text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn refusal(code: u16, message: &str) -> String {
    // A gateway answers with a web page, or with nothing.
    let has_words = !message.is_empty() && !message.starts_with(['<', '{']);
    match code {
        401 if has_words => format!("the API server does not accept these credentials ({message})"),
        _ if has_words => message.into(),
        _ => {
            let status = http::StatusCode::from_u16(code).map_or(code.to_string(), |status| status.to_string());
            format!("the API server answered {status}")
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::ClaimError;

    #[test]
    fn a_refusal_is_one_line_whatever_the_server_sent() {
        for (code, message, wanted) in [
            (401, "Unauthorized", "the API server does not accept these credentials (Unauthorized)"),
            (403, "denied:\n  by policy", "denied: by policy"),
            (502, "<html>\n<h1>Oops</h1>", "the API server answered 502 Bad Gateway"),
        ] {
            let error = kube::Error::Api(Status::failure(message, "").with_code(code).boxed());
            assert_eq!(ClaimError::from(error).to_string(), wanted);
        }
    }
}
