//! Reaching the API server as kubectl does: proxies, kubeconfig lists, credentials that expire, and plain errors.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime},
};

use axum::{Router, routing};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use clusterpool_testing::*;
use http::{HeaderMap, StatusCode};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{binary::*, job::*};

/// A proxy that counts its tunnels, and leads each to `upstream` whatever host was asked for.
async fn tunnel_to(upstream: String) -> (String, Arc<AtomicUsize>, Task) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, tunnels) = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicUsize::new(0)));
    let count = tunnels.clone();
    let server = Task::spawn(async move {
        loop {
            let mut client = BufReader::new(listener.accept().await.unwrap().0);
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await.unwrap() > 0 {}
            count.fetch_add(1, Ordering::Relaxed);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let mut server = TcpStream::connect(&upstream).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    (address, tunnels, server)
}

#[tokio::test]
async fn a_proxy_is_used_when_kubectl_would_use_it() {
    let team = Team::new().await;
    let (proxy, tunnels, _server) = tunnel_to(shared_plane().await.url().replace("https://", "")).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let status = async |cluster: Value, proxy: &str| {
        let mut kubeconfig = read_yaml(&team.kubeconfig);
        kubeconfig["clusters"][0]["cluster"] = merged(kubeconfig["clusters"][0]["cluster"].take(), cluster);
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let mut command = team.command(&["status"]);
        command
            .env("KUBECONFIG", file.path())
            .env("HTTPS_PROXY", proxy)
            .env("NO_PROXY", "other.invalid, 192.0.2.0/24,");
        (run(&mut command).await, tunnels.swap(0, Ordering::Relaxed))
    };
    let remote = json!({"server": "https://api.invalid", "tls-server-name": "localhost"});
    let explicit = json!({"proxy-url": format!("http://{proxy}")});
    for (cluster, wanted) in [(json!({}), 0), (remote.clone(), 1), (explicit, 1)] {
        let (ran, tunnels) = status(cluster, &proxy).await;
        assert_eq!((ran.ok().as_str(), tunnels), ("No pools found.\n", wanted));
    }
    let closed = closed_port();
    let (ran, _) = status(remote, &format!("http://me:hunter2@{closed}")).await;
    ran.fails_with(&format!("(through the proxy {closed}): Connection refused"));
    assert!(!ran.err.contains("hunter2"));
}

#[tokio::test]
async fn a_missing_file_in_the_list_is_passed_over() {
    let team = Team::new().await;
    let list = std::env::join_paths([Path::new("/no/such/file"), &team.kubeconfig]).unwrap();
    run(team.command(&["status"]).env("KUBECONFIG", &list)).await.ok();
    run(team.command(&["status", "--kubeconfig=/no/such/file"]).env("KUBECONFIG", &list))
        .await
        .fails_with("/no/such/file");
}

#[tokio::test]
async fn each_refusal_is_one_plain_sentence() {
    let team = Team::new().await;
    team.claim("taken", "ci").await;
    let plugin = |script: &str| {
        let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
        kubeconfig_as(&team, json!({"exec": plugin}))
    };
    let key = BASE64_STANDARD.encode(KeyPair::generate().unwrap().serialize_pem());
    let version_one = json!({"client-certificate": test_data("x509-v1.crt"), "client-key-data": key});
    let cases = [
        (kubeconfig_as(&team, json!({"token": "wrong"})), "does not accept these credentials"),
        (kubeconfig_as(&team, json!({})), "is forbidden"),
        (runner(&team).await, "\"taken\" already exists"),
        (plugin("echo hunter2; echo log in first >&2; exit 3"), "plugin sh failed (exit status: 3): log in first"),
        (plugin("echo hunter2"), "did not print an ExecCredential"),
        (kubeconfig_as(&team, version_one), "X.509 version 1"),
    ];
    let checks = cases.iter().map(async |(kubeconfig, words)| {
        let ran = run(team.command(&["claim", "ci", "--name=taken"]).env("KUBECONFIG", kubeconfig.path())).await;
        ran.fails_with(words);
        assert!(ran.err.lines().count() == 1 && !ran.err.contains('{') && !ran.err.contains("hunter2"), "{ran:?}");
    });
    futures::future::join_all(checks).await;
}

/// Writes an administrator's ExecCredential that lasts six seconds, for a plugin to print.
fn issue(authority: &CertifiedIssuer<'_, KeyPair>, path: &Path, tells_expiry: bool) {
    let end = SystemTime::now() + Duration::from_secs(6);
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::OrganizationName, "system:masters");
    params.use_authority_key_identifier_extension = true;
    params.not_after = end.into();
    let status = json!({
        "clientCertificateData": params.signed_by(&key, authority).unwrap().pem(),
        "clientKeyData": key.serialize_pem(),
        "expirationTimestamp": tells_expiry.then(|| chrono::DateTime::<chrono::Utc>::from(end)),
    });
    let draft = path.with_extension("new");
    std::fs::write(&draft, json!({"status": status}).to_string()).unwrap();
    std::fs::rename(draft, path).unwrap();
}

#[tokio::test]
async fn a_job_and_the_controller_outlive_their_certificates() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "short-lived");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let mut plane = own_plane().await;
    let trusted = plane.kubeconfig_path().with_file_name("ca.crt");
    std::fs::write(&trusted, std::fs::read_to_string(&trusted).unwrap() + &authority.pem()).unwrap();
    plane.resume().await.unwrap();
    let team = Team::on(&plane).await;

    let folder = tempfile::tempdir().unwrap();
    let credentials = ["job", "controller"].map(|name| folder.path().join(name));
    let [of_job, of_controller] =
        credentials.each_ref().map(|path| kubeconfig_as(&team, json!({"exec": {"command": "cat", "args": [path]}})));
    // The controller is not told when its certificate ends, and must find out from a 401.
    let issue_both =
        move || credentials.iter().zip([true, false]).for_each(|(path, tells)| issue(&authority, path, tells));
    issue_both();
    let _issuer = Task::spawn(async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(500));
        loop {
            ticks.tick().await;
            issue_both();
        }
    });

    let (_controller, _provisioner) = (team.controller_process(of_controller.path(), &[]).await, team.provisioner());
    team.pool("ci", widgets(0, kubeconfig_companion(json!({"token": "abc"})))).await;
    let mut command = team.command(&["exec", "ci", "--name=job", "--lifetime=8s", "--", "sh", "-c", HOLD]);
    let mut job = Job::spawn(command.env("KUBECONFIG", of_job.path()));
    job.prints("started").await;
    renewed_past(&team, "job", 21).await;
    job.finish().await.ok();
    assert!(team.list(CLAIM).await.is_empty());
    team.count(WIDGET, 0).await;
}

fn id_token(expiry: i64) -> String {
    format!("e30.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
}

#[tokio::test]
async fn an_oidc_token_is_refreshed_and_saved_and_requests_name_their_agent() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, fresh) = (format!("http://{}", listener.local_addr().unwrap()), id_token(i64::from(u32::MAX)));
    let (tokens, bearer) =
        (json!({"id_token": fresh, "refresh_token": "second"}).to_string(), format!("Bearer {fresh}"));
    let refresh = async move |form: String| {
        if form.ends_with("refresh_token=first&client_id=cli") {
            (StatusCode::OK, tokens)
        } else {
            (StatusCode::BAD_REQUEST, json!({"error": "invalid_grant"}).to_string())
        }
    };
    let list = async move |headers: HeaderMap| {
        let is_known =
            headers["authorization"] == bearer && headers["user-agent"].as_bytes().starts_with(b"clusterpool/");
        (
            if is_known { StatusCode::OK } else { StatusCode::UNAUTHORIZED },
            json!({"metadata": {}, "items": []}).to_string(),
        )
    };
    let discovery = routing::get(json!({"token_endpoint": format!("{url}/token")}).to_string());
    let routes =
        Router::new().route("/.well-known/openid-configuration", discovery).route("/token", routing::post(refresh));
    let _server = Task::spawn(async { axum::serve(listener, routes.fallback(list)).await.unwrap() });

    let file = Proxy::kubeconfig_for(&url);
    let log_in = |refresh_token: &str| {
        let settings =
            json!({"idp-issuer-url": url, "client-id": "cli", "id-token": id_token(1), "refresh-token": refresh_token});
        let mut kubeconfig = read_yaml(file.path());
        kubeconfig["contexts"][0]["context"]["user"] = "u".into();
        kubeconfig["users"] = json!([{"name": "u", "user": {"auth-provider": {"name": "oidc", "config": settings}}}]);
        std::fs::write(file.path(), kubeconfig.to_string()).unwrap();
    };
    let status = async || run(clusterpool(&["status"]).env("KUBECONFIG", file.path())).await;
    log_in("first");
    status().await.ok();
    assert_eq!(read_yaml(file.path())["users"][0]["user"]["auth-provider"]["config"]["refresh-token"], "second");
    // The issuer does not take "second", so this run must use the saved token.
    status().await.ok();
    log_in("revoked");
    status().await.fails_with("cannot refresh the OIDC token: the issuer answered 400 Bad Request: invalid_grant");
}

#[tokio::test]
async fn a_job_follows_a_token_that_is_replaced_on_disk() {
    let (team, _controller, _provisioner) = with_kubeconfig(json!({"token": "abc"})).await;
    let token = tempfile::NamedTempFile::new().unwrap();
    let first = read_yaml(runner(&team).await.path());
    std::fs::write(&token, format!("{}\n", text(&first["users"][0]["user"]["token"]))).unwrap();
    let kubeconfig = kubeconfig_as(&team, json!({"tokenFile": token.path()}));
    let mut command = team.command(&["exec", "ci", "--name=job", "--lifetime=12s", "--subject=serviceaccount:runner"]);
    let mut job = Job::spawn(command.args(["--", "sh", "-c", HOLD]).env("KUBECONFIG", kubeconfig.path()));
    job.prints("started").await;

    // A token dies with its account, once the API server's cache of ten seconds has let go of it.
    team.delete(("v1", "ServiceAccount"), "runner").await;
    team.create(("v1", "ServiceAccount"), "runner", json!({})).await;
    std::fs::write(&token, team.kubectl(&["create", "token", "runner"]).await.ok()).unwrap();
    renewed_past(&team, "job", 28).await;
    job.finish().await.ok();
    assert!(team.list(CLAIM).await.is_empty());
}
