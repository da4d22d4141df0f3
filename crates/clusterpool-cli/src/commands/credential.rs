//! `credential`: a kubectl credential plugin, by which a CI job signs in with no stored secret.

use std::{env, time::Duration};

use anyhow::{Context, bail};
use chrono::DateTime;
use clap::builder::NonEmptyStringValueParser;
use clusterpool_core::unstable::Backoff;
use http::{Request, header::AUTHORIZATION};
use serde_json::{Value, json};

use crate::{
    args::Global,
    connection::issuer,
    terminal::{Format, print_data, time},
};

const TRIES: u32 = 4;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the OIDC token of this GitHub Actions job, as an ExecCredential
    Github {
        /// The audience that the management cluster's AuthenticationConfiguration accepts
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        audience: String,
    },
}

pub async fn run(global: &Global, Command::Github { audience }: Command) -> anyhow::Result<()> {
    let token = fetch(&audience, global.request_timeout.into()).await?;
    let mut status = json!({"token": token});
    #[expect(clippy::cast_possible_truncation, reason = "a fraction of a second does not matter")]
    if let Some(expiry) = issuer::expiry(&token).and_then(|seconds| DateTime::from_timestamp(seconds as i64, 0)) {
        status["expirationTimestamp"] = time(expiry).into();
    }
    // kubectl refuses any other version than the one that it asked for.
    let asked: Value = serde_json::from_str(&env::var("KUBERNETES_EXEC_INFO").unwrap_or_default()).unwrap_or_default();
    let api_version = asked["apiVersion"].as_str().unwrap_or("client.authentication.k8s.io/v1");
    print_data(Format::Json, &json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status}))
}

async fn fetch(audience: &str, patience: Duration) -> anyhow::Result<String> {
    let variable = |name| {
        let value = env::var(name).ok().filter(|value| !value.is_empty());
        value.with_context(|| {
            format!("{name} is not set; run this in GitHub Actions, in a job that has the permission `id-token: write`")
        })
    };
    let (url, bearer) = (variable("ACTIONS_ID_TOKEN_REQUEST_URL")?, variable("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?);
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("audience", audience).finish();
    let url = format!("{url}{}{query}", if url.contains('?') { '&' } else { '?' });
    let mut tries = 0;
    loop {
        tries += 1;
        let request = Request::get(&url).header(AUTHORIZATION, format!("Bearer {bearer}")).body(String::new());
        let answer = tokio::time::timeout(
            patience,
            issuer::send(request.context("GitHub's token request is not valid")?, json!({})),
        );
        match answer.await.context("GitHub did not answer the request for a token").flatten() {
            Ok((status, body)) if status.is_success() => {
                return Ok(body["value"]
                    .as_str()
                    .filter(|token| !token.is_empty())
                    .context("GitHub's answer has no token")?
                    .into());
            }
            Ok((status, _)) if tries == TRIES || (status.is_client_error() && status != 429) => {
                bail!("GitHub answered {status} to the request for a token");
            }
            Err(error) if tries == TRIES => return Err(error),
            _ => tokio::time::sleep(Backoff::new(Duration::from_millis(500), Duration::MAX).delay(tries)).await,
        }
    }
}
